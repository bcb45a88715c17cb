//! Asks the nodes whether they sync their commit logs before they acknowledge a write.

use std::sync::Arc;
use std::time::Duration;

use scylla::client::session::Session;
use scylla::cluster::Node;
use scylla::policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy};
use scylla::statement::Consistency;
use scylla::statement::unprepared::Statement;

/// Where Cassandra and ScyllaDB show the settings of the node that is asked.
const SETTINGS_TABLES: [&str; 2] = ["system_views.settings", "system.config"];
const TIMEOUT: Duration = Duration::from_secs(2);

/// A node that does not say is taken to sync late, as it does by default.
pub(super) async fn any_node_syncs_late(session: &Session) -> bool {
    let cluster = session.get_cluster_state();
    for node in cluster.get_nodes_info() {
        let mode = sync_mode(session, node).await.unwrap_or_default();
        // ScyllaDB gives the value as JSON.
        if !matches!(mode.trim_matches('"'), "batch" | "group") {
            return true;
        }
    }
    false
}

async fn sync_mode(session: &Session, node: &Arc<Node>) -> Option<String> {
    for table in SETTINGS_TABLES {
        let text = format!("SELECT value FROM {table} WHERE name = 'commitlog_sync'");
        let only_node =
            SingleTargetLoadBalancingPolicy::new(NodeIdentifier::Node(node.clone()), None);
        let mut statement = Statement::new(text);
        statement.set_load_balancing_policy(Some(only_node));
        statement.set_consistency(Consistency::One);
        statement.set_request_timeout(Some(TIMEOUT));
        if let Ok(result) = session.query_unpaged(statement, ()).await {
            let rows = result.into_rows_result().ok()?;
            let (mode,) = rows.first_row::<(String,)>().ok()?;
            return Some(mode);
        }
    }
    None
}
