//! What the HTTP API may ask of collections.

use weir_http::{GridReply, GridService};
use weir_query::{Params, Result, Snapshot};
use weir_store::RootError;

use crate::collections::Collections;
use crate::request::Request;
use crate::{output, wms};

impl GridService for Collections {
    fn check(&self, path: &str) -> std::result::Result<(), RootError> {
        self.files.roots.check(path)
    }

    fn array(&self, snapshot: &Snapshot, name: &str, params: Params) -> Result<GridReply> {
        let collection = self.open(snapshot, name)?;
        let request = Request::parse(params, snapshot.now)?;
        let answer = request.answer(&collection)?;
        output::write(&answer, request.format, &self.files.scratch)
    }

    fn wms(&self, snapshot: &Snapshot, address: &str, params: &Params) -> Result<GridReply> {
        wms::answer(self, snapshot, address, params)
    }
}
