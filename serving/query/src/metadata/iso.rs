//! ISO 19139 XML with the elements that INSPIRE asks for. What is not known is marked as missing, never made up.

use weir_catalog::{BoundingBox, Visibility, same_word};

use super::{Record, contact};

const INSPIRE_THEMES: [&str; 34] = [
    "Addresses",
    "Administrative units",
    "Agricultural and aquaculture facilities",
    "Area management/restriction/regulation zones and reporting units",
    "Atmospheric conditions",
    "Bio-geographical regions",
    "Buildings",
    "Cadastral parcels",
    "Coordinate reference systems",
    "Elevation",
    "Energy resources",
    "Environmental monitoring facilities",
    "Geographical grid systems",
    "Geographical names",
    "Geology",
    "Habitats and biotopes",
    "Human health and safety",
    "Hydrography",
    "Land cover",
    "Land use",
    "Meteorological geographical features",
    "Mineral resources",
    "Natural risk zones",
    "Oceanographic geographical features",
    "Orthoimagery",
    "Population distribution — demography",
    "Production and industrial facilities",
    "Protected sites",
    "Sea regions",
    "Soil",
    "Species distribution",
    "Statistical units",
    "Transport networks",
    "Utility and governmental services",
];
const CODE_LISTS: &str = "http://standards.iso.org/iso/19139/resources/gmxCodelists.xml";
const REGULATION: &str = "Commission Regulation (EU) No 1089/2010 of 23 November 2010 implementing Directive 2007/2/EC \
    of the European Parliament and of the Council as regards interoperability of spatial data sets and services";

pub(super) fn is_inspire_theme(theme: &str) -> bool {
    theme.contains("inspire.ec.europa.eu/theme/")
        || INSPIRE_THEMES.iter().any(|known| same_word(known, theme))
}

/// XML that is already escaped.
struct Xml(String);

/// Wraps content in the elements of a path such as `gmd:date/gmd:CI_Date`.
fn inside(path: &str, content: impl IntoIterator<Item = Xml>) -> Xml {
    let content: String = content.into_iter().map(|xml| xml.0).collect();
    let wrap = |inner: String, tag: &str| {
        format!("<{tag}>{inner}</{}>", tag.split(' ').next().unwrap_or(tag))
    };
    Xml(path.rsplit('/').fold(content, wrap) + "\n")
}

/// XML has no way to write most control characters.
fn plain(text: &str) -> Xml {
    let is_unwritable = |letter: char| {
        (letter < ' ' && !letter.is_ascii_whitespace())
            || matches!(letter, '\x0c' | '\u{fffe}' | '\u{ffff}')
    };
    let kept = text.replace(is_unwritable, " ");
    Xml(quick_xml::escape::escape(&kept).into_owned())
}

fn nil(tag: &str, reason: &str) -> Xml {
    Xml(format!("<{tag} gco:nilReason=\"{reason}\"/>\n"))
}

fn value(tag: &str, kind: &str, text: Option<&str>) -> Xml {
    text.map_or_else(
        || nil(tag, "missing"),
        |text| inside(&format!("{tag}/{kind}"), [plain(text)]),
    )
}

fn text<'a>(tag: &str, text: impl Into<Option<&'a str>>) -> Xml {
    value(tag, "gco:CharacterString", text.into())
}

fn code(tag: &str, list: &str, code: &str) -> Xml {
    let at = if list == "LanguageCode" {
        "http://www.loc.gov/standards/iso639-2/".to_owned()
    } else {
        format!("{CODE_LISTS}#{list}")
    };
    inside(
        tag,
        [Xml(format!(
            "<gmd:{list} codeList=\"{at}\" codeListValue=\"{code}\">{code}</gmd:{list}>"
        ))],
    )
}

fn citation(tag: &str, title: Option<&str>, date: Option<&str>, more: Option<Xml>) -> Xml {
    let dated = |date| {
        [
            value("gmd:date", "gco:Date", Some(date)),
            code("gmd:dateType", "CI_DateTypeCode", "publication"),
        ]
    };
    let date = date.map_or_else(
        || nil("gmd:date", "missing"),
        |date| inside("gmd:date/gmd:CI_Date", dated(date)),
    );
    inside(
        &format!("{tag}/gmd:CI_Citation"),
        [text("gmd:title", title), date].into_iter().chain(more),
    )
}

fn keywords<'a>(words: impl Iterator<Item = &'a String>, thesaurus: Option<Xml>) -> Option<Xml> {
    let words: Vec<Xml> = words
        .map(|word| text("gmd:keyword", word.as_str()))
        .collect();
    if words.is_empty() {
        return None;
    }
    Some(inside(
        "gmd:descriptiveKeywords/gmd:MD_Keywords",
        words.into_iter().chain(thesaurus),
    ))
}

impl Record<'_> {
    fn language(&self) -> Xml {
        let known = self
            .dataset
            .language
            .as_ref()
            .map(|language| code("gmd:language", "LanguageCode", language));
        known.unwrap_or_else(|| nil("gmd:language", "missing"))
    }

    fn parties(&self, tag: &str) -> Vec<Xml> {
        const EMAIL: &str = "gmd:contactInfo/gmd:CI_Contact/gmd:address/gmd:CI_Address";
        let party = |(name, address): (Option<&str>, Option<&str>)| {
            let rest = [
                text("gmd:organisationName", self.dataset.publisher.as_deref()),
                inside(EMAIL, [text("gmd:electronicMailAddress", address)]),
                code("gmd:role", "CI_RoleCode", "pointOfContact"),
            ];
            let name = name.map(|name| text("gmd:individualName", name));
            inside(
                &format!("{tag}/gmd:CI_ResponsibleParty"),
                name.into_iter().chain(rest),
            )
        };
        if self.dataset.contacts.is_empty() {
            return vec![party((None, None))];
        }
        let contacts = self.dataset.contacts.iter().map(|text| contact(text));
        contacts.map(party).collect()
    }

    fn extent(&self) -> Xml {
        let area = self.bbox().map(
            |BoundingBox {
                 west,
                 south,
                 east,
                 north,
             }| {
                let sides = [
                    ("westBoundLongitude", west),
                    ("eastBoundLongitude", east),
                    ("southBoundLatitude", south),
                    ("northBoundLatitude", north),
                ];
                let sides = sides.map(|(side, degrees)| {
                    value(
                        &format!("gmd:{side}"),
                        "gco:Decimal",
                        Some(&format!("{degrees:.6}")),
                    )
                });
                inside("gmd:geographicElement/gmd:EX_GeographicBoundingBox", sides)
            },
        );
        let period = self.period().map(|(from, to)| {
            let ends = [inside("gml:beginPosition", [plain(from)]), inside("gml:endPosition", [plain(to)])];
            inside(
                "gmd:temporalElement/gmd:EX_TemporalExtent/gmd:extent/gml:TimePeriod gml:id=\"readings\"",
                ends,
            )
        });
        inside(
            "gmd:extent/gmd:EX_Extent",
            [area.unwrap_or_else(|| nil("gmd:geographicElement", "missing"))]
                .into_iter()
                .chain(period),
        )
    }

    fn identification(&self) -> Xml {
        let dataset = &self.dataset;
        let identifier = inside(
            "gmd:identifier/gmd:MD_Identifier",
            [text("gmd:code", self.url().as_str())],
        );
        let mut parts = vec![
            citation(
                "gmd:citation",
                dataset.title.as_deref(),
                self.issued().as_deref(),
                Some(identifier),
            ),
            text("gmd:abstract", dataset.description.as_deref()),
        ];
        parts.extend(self.parties("gmd:pointOfContact"));
        let gemet = citation(
            "gmd:thesaurusName",
            Some("GEMET - INSPIRE themes, version 1.0"),
            Some("2008-06-01"),
            None,
        );
        parts.extend(keywords(
            dataset
                .themes
                .iter()
                .filter(|theme| is_inspire_theme(theme)),
            Some(gemet),
        ));
        parts.extend(keywords(
            dataset
                .themes
                .iter()
                .filter(|theme| !is_inspire_theme(theme))
                .chain(&dataset.keywords),
            None,
        ));
        let access = match (self.visibility, &dataset.embargo_until) {
            (Visibility::Public, _) => "No limitations to public access".to_owned(),
            (Visibility::Embargoed, Some(until)) => format!("Under embargo until {until}"),
            _ => "Access is granted by the publisher".to_owned(),
        };
        for (tag, conditions) in [
            ("gmd:accessConstraints", Some(access.as_str())),
            ("gmd:useConstraints", dataset.licence.as_deref()),
        ] {
            let constraint = [
                code(tag, "MD_RestrictionCode", "otherRestrictions"),
                text("gmd:otherConstraints", conditions),
            ];
            parts.push(inside(
                "gmd:resourceConstraints/gmd:MD_LegalConstraints",
                constraint,
            ));
        }
        parts.extend([
            code(
                "gmd:spatialRepresentationType",
                "MD_SpatialRepresentationTypeCode",
                "textTable",
            ),
            self.language(),
            value(
                "gmd:topicCategory",
                "gmd:MD_TopicCategoryCode",
                dataset.topic.as_deref(),
            ),
            self.extent(),
        ]);
        inside("gmd:identificationInfo/gmd:MD_DataIdentification", parts)
    }

    fn distribution(&self) -> Xml {
        let format = inside(
            "gmd:distributionFormat/gmd:MD_Format",
            [text("gmd:name", "CSV"), nil("gmd:version", "inapplicable")],
        );
        let fees = self.dataset.price.as_deref().map(|price| {
            let order = inside(
                "gmd:distributionOrderProcess/gmd:MD_StandardOrderProcess",
                [text("gmd:fees", price)],
            );
            inside(
                "gmd:distributor/gmd:MD_Distributor",
                self.parties("gmd:distributorContact")
                    .into_iter()
                    .take(1)
                    .chain([order]),
            )
        });
        let link = value("gmd:linkage", "gmd:URL", Some(&self.download_url("csv")));
        let online = inside(
            "gmd:transferOptions/gmd:MD_DigitalTransferOptions/gmd:onLine/gmd:CI_OnlineResource",
            [link],
        );
        inside(
            "gmd:distributionInfo/gmd:MD_Distribution",
            [format].into_iter().chain(fees).chain([online]),
        )
    }

    fn quality(&self) -> Xml {
        let result = [
            citation(
                "gmd:specification",
                Some(REGULATION),
                Some("2010-12-08"),
                None,
            ),
            text("gmd:explanation", "Conformity has not been evaluated."),
            nil("gmd:pass", "unknown"),
        ];
        let parts = [
            inside(
                "gmd:scope/gmd:DQ_Scope",
                [code("gmd:level", "MD_ScopeCode", "dataset")],
            ),
            inside(
                "gmd:report/gmd:DQ_DomainConsistency/gmd:result/gmd:DQ_ConformanceResult",
                result,
            ),
            inside(
                "gmd:lineage/gmd:LI_Lineage",
                [text("gmd:statement", self.dataset.lineage.as_deref())],
            ),
        ];
        inside("gmd:dataQualityInfo/gmd:DQ_DataQuality", parts)
    }

    pub fn iso19139(&self) -> String {
        let mut parts = vec![
            text("gmd:fileIdentifier", self.url().as_str()),
            self.language(),
            code("gmd:characterSet", "MD_CharacterSetCode", "utf8"),
            code("gmd:hierarchyLevel", "MD_ScopeCode", "dataset"),
        ];
        parts.extend(self.parties("gmd:contact"));
        let system = text("gmd:code", "http://www.opengis.net/def/crs/EPSG/0/4326");
        parts.extend([
            value("gmd:dateStamp", "gco:Date", Some(&self.made)),
            inside("gmd:referenceSystemInfo/gmd:MD_ReferenceSystem/gmd:referenceSystemIdentifier/gmd:RS_Identifier", [system]),
            self.identification(),
            self.distribution(),
            self.quality(),
        ]);
        let missing = Some(self.missing().inspire.join(", ")).filter(|missing| !missing.is_empty());
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}<gmd:MD_Metadata xmlns:gmd=\"http://www.isotc211.org/2005/gmd\" \
             xmlns:gco=\"http://www.isotc211.org/2005/gco\" xmlns:gml=\"http://www.opengis.net/gml/3.2\">\n{}</gmd:MD_Metadata>\n",
            missing.map_or(String::new(), |missing| format!(
                "<!-- Mandatory for INSPIRE and missing: {missing} -->\n"
            )),
            parts.into_iter().map(|part| part.0).collect::<String>(),
        )
    }
}
