//! DCAT 3 as JSON-LD. The context is in the document, so reading it needs no network.

use serde_json::{Value, json};
use weir_catalog::{BoundingBox, Visibility};

use super::{Record, contact, escaped};

fn context() -> Value {
    json!({
        "dcat": "http://www.w3.org/ns/dcat#",
        "dct": "http://purl.org/dc/terms/",
        "foaf": "http://xmlns.com/foaf/0.1/",
        "gsp": "http://www.opengis.net/ont/geosparql#",
        "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
        "schema": "https://schema.org/",
        "skos": "http://www.w3.org/2004/02/skos/core#",
        "spdx": "http://spdx.org/rdf/terms#",
        "vcard": "http://www.w3.org/2006/vcard/ns#",
        "xsd": "http://www.w3.org/2001/XMLSchema#",
    })
}

fn typed(value: impl Into<Value>, kind: &str) -> Value {
    json!({ "@value": value.into(), "@type": kind })
}

/// A URI stands for itself, and other text labels a node.
fn node(text: &str, kind: &str, label: &str) -> Value {
    let is_uri = text.starts_with("http")
        && text.contains("://")
        && !text.contains([' ', '<', '>', '"', '{', '}', '|', '\\']);
    json!({ "@type": kind, (if is_uri { "@id" } else { label }): text })
}

fn without_empty(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                without_empty(item);
            }
        }
        Value::Object(members) => {
            members.retain(|_, member| {
                !member.is_null() && member.as_array().is_none_or(|items| !items.is_empty())
            });
            for member in members.values_mut() {
                without_empty(member);
            }
        }
        _ => {}
    }
}

impl Record<'_> {
    fn distributions(&self) -> Vec<Value> {
        let licence = self
            .dataset
            .licence
            .as_ref()
            .map(|text| node(text, "dct:LicenseDocument", "rdfs:label"));
        let one = |title: &str, url: String, media: &str| {
            json!({
                "@type": "dcat:Distribution",
                "dct:title": title,
                "dcat:accessURL": { "@id": url },
                "dcat:downloadURL": { "@id": url },
                "dcat:mediaType": { "@id": format!("https://www.iana.org/assignments/media-types/{media}") },
                "dct:license": licence,
            })
        };
        let formats = [
            ("csv", "text/csv"),
            ("parquet", "application/vnd.apache.parquet"),
        ];
        let readings = formats.map(|(format, media)| {
            one(
                &format!("Readings as {format}"),
                self.download_url(format),
                media,
            )
        });
        let files = self.files.iter().map(|(name, file)| {
            let mut about = one(
                name,
                format!("{}/attachments/{}", self.url(), escaped(name)),
                "application/octet-stream",
            );
            about["dcat:byteSize"] = typed(file.bytes.to_string(), "xsd:nonNegativeInteger");
            about["spdx:checksum"] = json!({
                "@type": "spdx:Checksum",
                "spdx:algorithm": { "@id": "spdx:checksumAlgorithm_sha256" },
                "spdx:checksumValue": typed(file.sha256.as_str(), "xsd:hexBinary"),
            });
            about
        });
        readings.into_iter().chain(files).collect()
    }

    fn dcat_node(&self) -> Value {
        let dataset = &self.dataset;
        let card = |text: &String| {
            let (name, address) = contact(text);
            let email = address
                .map(|address| json!({ "@id": format!("mailto:{}", escaped(address).replace("%40", "@")) }));
            json!({ "@type": "vcard:Kind", "vcard:fn": name.or(address), "vcard:hasEmail": email })
        };
        let place = |BoundingBox {
                         west,
                         south,
                         east,
                         north,
                     }| {
            let ring = format!(
                "POLYGON(({west} {south},{east} {south},{east} {north},{west} {north},{west} {south}))"
            );
            json!({ "@type": "dct:Location", "dcat:bbox": typed(ring, "gsp:wktLiteral") })
        };
        let period = |(from, to): (&str, &str)| json!({ "@type": "dct:PeriodOfTime", "dcat:startDate": typed(from, "xsd:dateTime"), "dcat:endDate": typed(to, "xsd:dateTime") });
        let rights = match self.visibility {
            Visibility::Public => "PUBLIC",
            Visibility::Listed | Visibility::Embargoed => "RESTRICTED",
            Visibility::Private => "NON_PUBLIC",
        };
        const AUTHORITY: &str = "http://publications.europa.eu/resource/authority";
        json!({
            "@id": self.url(),
            "@type": "dcat:Dataset",
            "dct:identifier": self.name,
            "dct:title": dataset.title.as_deref().unwrap_or(self.name),
            "dct:description": dataset.description,
            "dct:publisher": dataset.publisher.as_ref().map(|name| json!({ "@type": "foaf:Agent", "foaf:name": name })),
            "dct:license": dataset.licence.as_ref().map(|text| node(text, "dct:LicenseDocument", "rdfs:label")),
            "dct:accessRights": { "@id": format!("{AUTHORITY}/access-right/{rights}") },
            "dct:language": dataset.language.as_ref().map(|code| json!({ "@id": format!("http://id.loc.gov/vocabulary/iso639-2/{code}") })),
            "dct:issued": self.issued().map(|date| typed(date, "xsd:date")),
            "dct:provenance": dataset.lineage.as_ref().map(|text| json!({ "@type": "dct:ProvenanceStatement", "rdfs:label": text })),
            "dct:isPartOf": dataset.project.as_ref().map(|name| json!({ "@id": format!("{}/api/v1/projects/{}", self.base, escaped(name)) })),
            "dct:spatial": self.bbox().map(place),
            "dct:temporal": self.period().map(period),
            "dcat:keyword": dataset.keywords,
            "dcat:theme": Vec::from_iter(dataset.themes.iter().map(|theme| node(theme, "skos:Concept", "skos:prefLabel"))),
            "dcat:contactPoint": Vec::from_iter(dataset.contacts.iter().map(card)),
            "dcat:distribution": self.distributions(),
            "schema:offers": dataset.price.as_ref().map(|price| json!({ "@type": "schema:Offer", "schema:description": price })),
            "schema:creativeWorkStatus": dataset.stage,
        })
    }

    pub fn dcat(&self) -> Value {
        let mut document = self.dcat_node();
        document["@context"] = context();
        without_empty(&mut document);
        document
    }
}

pub fn catalogue(base: &str, records: &[Record]) -> Value {
    let publishers: std::collections::BTreeSet<_> = records
        .iter()
        .filter_map(|record| record.dataset.publisher.as_ref())
        .collect();
    let publisher = if publishers.len() == 1 {
        publishers.first()
    } else {
        None
    };
    let mut document = json!({
        "@context": context(),
        "@id": format!("{base}/api/v1/dcat"),
        "@type": "dcat:Catalog",
        "dct:title": format!("Datasets at {base}"),
        "dct:description": "Sensor datasets that are served by Weir.",
        "dct:publisher": publisher.map(|name| json!({ "@type": "foaf:Agent", "foaf:name": name })),
        "dcat:dataset": Vec::from_iter(records.iter().map(Record::dcat_node)),
    });
    without_empty(&mut document);
    document
}
