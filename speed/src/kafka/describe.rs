//! Asks the brokers for a topic's id, which is the only sure sign that it was deleted and made again.
//!
//! The rdkafka crate has no wrapper for this call, so this is Weir's one use of `unsafe`.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::time::Duration;

use rdkafka::bindings as c;
use rdkafka::consumer::Consumer;
use rdkafka::types::{RDKafkaAdminOp, RDKafkaRespErr};

use super::client::Client;

/// A pointer from librdkafka, with the function that frees it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the pointer came from the matching constructor and is freed only here.
            unsafe { self.1(self.0) }
        }
    }
}

/// The topic's id and number of partitions, or `None` if the brokers say that it does not exist.
pub(super) fn describe(
    client: &Client,
    topic: &str,
    timeout: Duration,
) -> Result<Option<(String, i32)>, String> {
    let name = CString::new(topic).map_err(|error| error.to_string())?;
    let (handle, millis) = (client.client().native_ptr(), timeout.as_millis() as i32);
    // SAFETY: `handle` lives as long as `client`. librdkafka copies the name and the options. All that
    // is read from the event is checked for null and copied before the event is freed.
    unsafe {
        let text = |pointer| CStr::from_ptr(pointer).to_string_lossy().into_owned();
        let queue = Owned(c::rd_kafka_queue_new(handle), c::rd_kafka_queue_destroy);
        let topics = Owned(
            c::rd_kafka_TopicCollection_of_topic_names(&mut name.as_ptr(), 1),
            c::rd_kafka_TopicCollection_destroy,
        );
        let options = c::rd_kafka_AdminOptions_new(handle, RDKafkaAdminOp::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS);
        let options = Owned(options, c::rd_kafka_AdminOptions_destroy);
        c::rd_kafka_AdminOptions_set_request_timeout(options.0, millis, [0; 256].as_mut_ptr(), 256);
        c::rd_kafka_DescribeTopics(handle, topics.0, options.0, queue.0);
        let event = Owned(c::rd_kafka_queue_poll(queue.0, millis + 1000), c::rd_kafka_event_destroy);
        if event.0.is_null() {
            return Err("timed out".to_owned());
        }
        if c::rd_kafka_event_error(event.0) != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
            return Err(text(c::rd_kafka_event_error_string(event.0)));
        }
        let (result, mut count) = (c::rd_kafka_event_DescribeTopics_result(event.0), 0);
        let described = if result.is_null() {
            std::ptr::null_mut()
        } else {
            c::rd_kafka_DescribeTopics_result_topics(result, &mut count)
        };
        if count == 0 {
            return Err("the brokers described no topic".to_owned());
        }
        let error = c::rd_kafka_TopicDescription_error(*described);
        if !error.is_null() {
            let missing =
                c::rd_kafka_error_code(error) == RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
            return if missing { Ok(None) } else { Err(text(c::rd_kafka_error_string(error))) };
        }
        c::rd_kafka_TopicDescription_partitions(*described, &mut count);
        let id = c::rd_kafka_TopicDescription_topic_id(*described);
        let (high, low) =
            (c::rd_kafka_Uuid_most_significant_bits(id), c::rd_kafka_Uuid_least_significant_bits(id));
        Ok(Some((format!("{high:016x}{low:016x}"), count as i32)))
    }
}
