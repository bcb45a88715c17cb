//! GetCapabilities.

use weir_model::time::rfc3339;
use weir_query::{CollectionIndex, HeldVariable, Snapshot};

use super::ramp::RAMPS;
use super::{JPEG, LONGEST_SIDE, PNG, escape};
use crate::collections::Collections;
use crate::output::plain;
use weir_grids::earth::{BoundingBox, WORLD};

/// GetMap takes any other EPSG code too.
const LISTED_CRS: [&str; 8] = [
    "CRS:84",
    "EPSG:4326",
    "EPSG:3857",
    "EPSG:4258",
    "EPSG:3035",
    "EPSG:27700",
    "EPSG:2157",
    "EPSG:25832",
];

fn extent(area: BoundingBox) -> String {
    let BoundingBox {
        west,
        south,
        east,
        north,
    } = area;
    let (left, right) = if west <= east {
        (west, east)
    } else {
        (-180.0, 180.0)
    };
    format!(
        "<EX_GeographicBoundingBox><westBoundLongitude>{west}</westBoundLongitude>\
         <eastBoundLongitude>{east}</eastBoundLongitude><southBoundLatitude>{south}</southBoundLatitude>\
         <northBoundLatitude>{north}</northBoundLatitude></EX_GeographicBoundingBox>\
         <BoundingBox CRS=\"CRS:84\" minx=\"{left}\" miny=\"{south}\" maxx=\"{right}\" maxy=\"{north}\"/>"
    )
}

fn layer(collection: &str, heading: &str, variable: &HeldVariable) -> String {
    let unit = variable
        .unit
        .as_ref()
        .map(|unit| format!(" ({unit})"))
        .unwrap_or_default();
    let title = escape(&format!(
        "{heading}: {}{unit}",
        variable.title.as_ref().unwrap_or(&variable.name)
    ));
    let name = escape(&format!("{collection}/{}", variable.name));
    let mut xml = format!(
        "<Layer><Name>{name}</Name><Title>{title}</Title>{}",
        extent(variable.bbox)
    );
    let times: Vec<String> = variable.times.iter().copied().map(rfc3339).collect();
    if let Some(last) = times.last() {
        let all = times.join(",");
        xml += &format!(
            "<Dimension name=\"time\" units=\"ISO8601\" default=\"{last}\" nearestValue=\"1\">{all}</Dimension>"
        );
    }
    for (name, values) in &variable.dimensions {
        let name = escape(name);
        let values: Vec<String> = values.iter().map(|value| escape(&plain(value))).collect();
        xml += &format!(
            "<Dimension name=\"{name}\" units=\"\" default=\"{}\">{}</Dimension>",
            values[0],
            values.join(",")
        );
    }
    xml.extend(
        RAMPS.map(|(name, _)| format!("<Style><Name>{name}</Name><Title>{name}</Title></Style>")),
    );
    xml + "</Layer>\n"
}

pub fn document(collections: &Collections, snapshot: &Snapshot, address: &str) -> String {
    let mut layers = String::new();
    for (name, collection, _) in snapshot.visible.collections().filter(|(.., reads)| *reads) {
        let holding = collections
            .holding(name, &collection.path)
            .unwrap_or_default();
        let heading = collection.title.as_ref().unwrap_or(name);
        for variable in &holding.variables {
            layers += &layer(name, heading, variable);
        }
    }
    let resource = format!(
        "<OnlineResource xlink:type=\"simple\" xlink:href=\"{}?\"/>",
        escape(address)
    );
    let way = format!("<DCPType><HTTP><Get>{resource}</Get></HTTP></DCPType>");
    let systems = LISTED_CRS.map(|crs| format!("<CRS>{crs}</CRS>")).concat();
    let world = extent(WORLD);
    format!(
        "<WMS_Capabilities version=\"1.3.0\" xmlns=\"http://www.opengis.net/wms\" \
         xmlns:xlink=\"http://www.w3.org/1999/xlink\">\n\
         <Service><Name>WMS</Name><Title>Weir</Title>{resource}<LayerLimit>1</LayerLimit>\
         <MaxWidth>{LONGEST_SIDE}</MaxWidth><MaxHeight>{LONGEST_SIDE}</MaxHeight></Service>\n\
         <Capability><Request><GetCapabilities><Format>text/xml</Format>{way}</GetCapabilities>\
         <GetMap><Format>{PNG}</Format><Format>{JPEG}</Format>{way}</GetMap></Request><Exception><Format>XML</Format></Exception>\n\
         <Layer><Title>Weir</Title>{systems}{world}\n{layers}</Layer></Capability></WMS_Capabilities>"
    )
}
