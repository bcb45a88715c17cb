//! All that differs between a build with the `grids` feature and one without.

#[cfg(feature = "grids")]
pub use with::Grids;
#[cfg(not(feature = "grids"))]
pub use without::Grids;

use std::sync::Arc;

/// The same service as the batch layer and the serving layer know it.
type Faces = Option<(Arc<dyn weir_batch::GridReader>, Arc<dyn weir_serving::Grids>)>;

#[cfg(feature = "grids")]
mod with {
    use std::sync::Arc;

    use tokio::net::TcpListener;
    use tokio::runtime::Runtime;
    use weir_serving::Engine;

    use crate::settings::Settings;

    pub struct Grids(Arc<weir_grids::Service>);

    impl Grids {
        /// Never returns if the server has started this process to read files.
        pub fn be_reader_if_asked() {
            if std::env::args_os().nth(1).is_some_and(|word| word == weir_grids::READER_COMMAND) {
                weir_grids::run_reader();
            }
        }

        pub fn new(settings: &Settings, roots: &weir_store::Roots) -> anyhow::Result<Grids> {
            let (scratch, most_bytes) = (settings.data.join("scratch"), settings.max_import as u64);
            Ok(Grids(weir_grids::Service::new(roots.clone(), scratch, most_bytes)))
        }

        pub fn faces(&self) -> super::Faces {
            Some((self.0.clone(), self.0.clone()))
        }

        pub fn start(&self, engine: &Arc<Engine>, flight: Option<TcpListener>, runtime: &Runtime) {
            self.0.follow(engine);
            if let Some(listener) = flight {
                runtime.spawn(weir_grids::serve_flight(listener, engine.clone(), self.0.clone()));
            }
        }
    }
}

#[cfg(not(feature = "grids"))]
mod without {
    use std::sync::Arc;

    use tokio::net::TcpListener;
    use tokio::runtime::Runtime;
    use weir_core::pipeline::grid::NOT_BUILT;
    use weir_serving::Engine;

    use crate::settings::Settings;

    pub struct Grids;

    impl Grids {
        pub fn be_reader_if_asked() {}

        pub fn new(settings: &Settings, _: &weir_store::Roots) -> anyhow::Result<Grids> {
            anyhow::ensure!(settings.flight_listen == "off", "--flight-listen: {NOT_BUILT}");
            Ok(Grids)
        }

        pub fn faces(&self) -> super::Faces {
            None
        }

        pub fn start(&self, _: &Arc<Engine>, _: Option<TcpListener>, _: &Runtime) {}
    }
}
