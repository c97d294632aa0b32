//! What the line for an item does not show.

use serde_json::Value;

use crate::paths::Paths;

/// What an `impl` of a trait, a `match` on an enum or a literal of a struct has to spell out.
/// `None` if users cannot write one, so that the item is free to gain members.
pub fn members_that_users_name<'a>(
    item: &'a Value,
    index: &'a Value,
    paths: &Paths<'_>,
) -> Option<Vec<&'a str>> {
    if item["attrs"].as_array()?.iter().any(|attribute| attribute == "non_exhaustive") {
        return None;
    }
    let (kind, inner) = item["inner"].as_object()?.iter().next()?;
    let shape = &inner["kind"];
    let ids = match kind.as_str() {
        "trait" if !is_sealed(inner, paths) => &inner["items"],
        "enum" => &inner["variants"],
        "struct" if shape == "unit" => return Some(Vec::new()),
        "struct" if shape["plain"]["has_stripped_fields"] == false => &shape["plain"]["fields"],
        "variant" if shape == "plain" => return Some(Vec::new()),
        "variant" => &shape["struct"]["fields"],
        // The declaration of a tuple shows its fields.
        _ => return None,
    };
    let members = ids.as_array()?.iter().map(|id| &index[id.to_string()]);
    members.filter(|member| !has_default(member)).map(|member| member["name"].as_str()).collect()
}

fn has_default(member: &Value) -> bool {
    let inner = &member["inner"];
    inner["function"]["has_body"] == true
        || !inner["assoc_const"]["value"].is_null()
        || !inner["assoc_type"]["type"].is_null()
}

fn is_sealed(declaration: &Value, paths: &Paths<'_>) -> bool {
    let mut bounds = declaration["bounds"].as_array().into_iter().flatten();
    bounds.any(|bound| paths.is_out_of_reach(&bound["trait_bound"]["trait"]["id"]))
}

/// The pattern of each rule, if the item is a macro.
pub fn macro_rules(item: &Value) -> impl Iterator<Item = String> {
    let source = item["inner"]["macro"].as_str().unwrap_or_default();
    let rules = source.split_once('{').map_or("", |(_, rules)| rules);
    let patterns = rules.split_inclusive("=> { ... };").filter_map(|rule| rule.rsplit_once("=>"));
    patterns.map(|(pattern, _)| pattern.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// The defaults of generic parameters, and whether a trait can follow `dyn`.
pub fn conveniences(item: &Value) -> Vec<String> {
    let kinds = ["struct", "enum", "union", "trait", "type_alias"];
    let Some(inner) = kinds.iter().find_map(|kind| item["inner"].get(kind)) else {
        return Vec::new();
    };
    let parameters = inner["generics"]["params"].as_array().into_iter().flatten();
    let defaults = parameters.filter_map(|parameter| {
        let kind = &parameter["kind"];
        let default = match kind["const"]["default"].as_str() {
            Some(value) => value.to_owned(),
            None => names_in(&kind["type"]["default"]).join(" "),
        };
        let name = parameter["name"].as_str().filter(|_| !default.is_empty())?;
        Some(format!("defaults {name} to {default}"))
    });
    let can_be_dyn = inner["is_dyn_compatible"] == true;
    defaults.chain(can_be_dyn.then(|| "can be dyn".to_owned())).collect()
}

/// The names and constants that a type is written with, outermost first.
fn names_in(json: &Value) -> Vec<&str> {
    let own = ["path", "primitive", "generic", "expr"].iter().filter_map(|key| json[key].as_str());
    let parts = json.as_object().into_iter().flat_map(|object| object.values());
    let parts = parts.chain(json.as_array().into_iter().flatten());
    own.filter_map(|path| path.rsplit("::").next()).chain(parts.flat_map(names_in)).collect()
}
