cluster_name: weir-test
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
num_tokens: 1
endpoint_snitch: SimpleSnitch

listen_address: 127.0.0.1
storage_port: @GOSSIP_PORT@
rpc_address: 127.0.0.1
native_transport_port: @PORT@
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters:
      - seeds: 127.0.0.1:@GOSSIP_PORT@

# An acknowledged write must survive a kill.
commitlog_sync: batch
# Every test drops a keyspace, and each drop would leave a snapshot behind.
auto_snapshot: false
