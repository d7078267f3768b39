//! How rows and plots are chosen by name.

/// Only whole words count, so `udp.put` does not bring in `udp.put-rate`.
pub fn answers_to(item: &str, name: &str) -> bool {
    let rest = item.strip_prefix(name.trim_end_matches('.'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// With no names, everything is.
pub fn is_chosen(item: &str, names: &[String]) -> bool {
    names.is_empty() || names.iter().any(|name| answers_to(item, name))
}

/// Refuses a name that none of `items` answers to, with advice.
pub fn check(items: &[String], names: &[String]) -> Result<(), String> {
    let is_unknown = |name: &&String| !items.iter().any(|item| answers_to(item, name));
    let Some(name) = names.iter().find(is_unknown) else { return Ok(()) };
    let group = name.split('.').next().unwrap_or_default();
    let mut known = Vec::from_iter(items.iter().map(|it| &**it).filter(|it| answers_to(it, group)));
    if known.is_empty() {
        known = items.iter().filter_map(|item| item.split('.').next()).collect();
        known.dedup();
    }
    Err(format!("no row or group is named `{name}`; try {}", known.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(names: &[&str]) -> Result<Vec<String>, String> {
        let names = Vec::from_iter(names.iter().map(|&name| name.into()));
        let mut rows = Vec::from_iter(crate::rows::all().into_iter().map(|row| row.name));
        check(&rows, &names)?;
        rows.retain(|row| is_chosen(row, &names));
        Ok(rows)
    }

    #[test]
    fn names_choose_rows_and_groups() {
        assert_eq!(chosen(&[]).unwrap().len(), crate::rows::all().len());
        assert_eq!(chosen(&["udp.put", "shm.get", "udp.put"]).unwrap(), ["shm.get", "udp.put"]);
        let group = chosen(&["udp"]).unwrap();
        assert!(group.len() > 1 && group.iter().all(|name| name.starts_with("udp.")));
    }

    #[test]
    fn a_misspelt_name_is_refused_with_advice() {
        let error = chosen(&["shm", "udp.roundtrip"]).unwrap_err();
        assert!(error.contains("`udp.roundtrip`") && error.contains("udp.round-trip"), "{error}");
        assert!(chosen(&["ud"]).unwrap_err().contains("shm, udp, dpdk"));
        assert!(chosen(&[""]).is_err());
    }
}
