//! Finds the differences between two listings that break a user.
//!
//! Every released line must stay, and new lines are welcome, with three refinements:
//!
//! - `X is closed` says that users spell out all that `X demands`: a trait's required items, an
//!   enum's variants, a command's required arguments. Such demands may go, and none may come.
//! - `[feature] line` holds only with that Cargo feature, and is kept by `line` too.
//! - The bounds after `where` may come in any order.

use super::Listing;

pub fn breaks(released: &Listing, offered: &Listing) -> Vec<String> {
    let [released, offered] =
        [released, offered].map(|all| Listing::from_iter(all.iter().map(|line| sorted(line))));
    let is_kept = |line: &str| offered.contains(line) || offered.contains(without_feature(line));
    let lost = released.iter().filter(|line| demander(line).is_none() && !is_kept(line));

    let was_released = |fact: &str| released.iter().any(|line| without_feature(line) == fact);
    let imposed = offered.iter().filter(|line| {
        demander(line).is_some_and(|owner| was_released(&format!("{owner} is closed")))
            && !was_released(without_feature(line))
    });
    let lost = lost.map(|line| format!("removed or changed: {line}"));
    lost.chain(imposed.map(|line| format!("new for existing users: {line}"))).collect()
}

fn sorted(line: &str) -> String {
    let Some((item, bounds)) = line.split_once(" where ") else { return line.into() };
    let mut bounds = Vec::from_iter(bounds.split(", "));
    bounds.sort_unstable();
    format!("{item} where {}", bounds.join(", "))
}

fn demander(line: &str) -> Option<&str> {
    without_feature(line).split_once(" demands ").map(|(owner, _)| owner)
}

fn without_feature(line: &str) -> &str {
    line.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map_or(line, |(_, fact)| fact)
}

#[cfg(test)]
mod tests {
    use super::super::listing;

    const RELEASED: &str = "pub trait Policy: Copy
        Policy is closed
        Policy demands plan
        pub fn Policy::plan()
        pub fn Policy::permit()
        #[non_exhaustive] pub enum Error
        [std] pub enum Kind
        [std] Kind is closed
        [std] Kind demands Small";

    fn after(old: &str, new: &str) -> Vec<String> {
        assert!(RELEASED.contains(old));
        super::breaks(&listing(RELEASED), &listing(&RELEASED.replace(old, new)))
    }

    fn after_adding(lines: &str) -> Vec<String> {
        super::breaks(&listing(RELEASED), &listing(&format!("{RELEASED}\n{lines}")))
    }

    #[test]
    fn a_line_may_neither_go_nor_change() {
        for new in ["", "pub fn Policy::permit(u8)", "[std] pub fn Policy::permit()"] {
            let found = after("pub fn Policy::permit()", new);
            assert_eq!(found, ["removed or changed: pub fn Policy::permit()"]);
        }
        assert_eq!(after("Copy", "Copy + Send"), ["removed or changed: pub trait Policy: Copy"]);
        assert_eq!(after("Policy is closed", ""), ["removed or changed: Policy is closed"]);
    }

    #[test]
    fn bounds_may_change_places_and_no_more() {
        let breaks = |new| super::breaks(&listing("impl T for X where A: P, B: Q"), &listing(new));
        assert_eq!(breaks("impl T for X where B: Q, A: P"), [""; 0]);
        assert_eq!(breaks("impl T for X where A: Q, B: P").len(), 1);
    }

    #[test]
    fn what_is_closed_may_demand_nothing_new() {
        for demand in ["Policy demands permit", "[std] Kind demands Big", "[x] Policy demands y"] {
            assert_eq!(after_adding(demand), [format!("new for existing users: {demand}")]);
        }
    }

    #[test]
    fn additions_that_ask_nothing_of_existing_users_pass() {
        let lines = "pub fn Policy::defaulted()\npub Error::New\nNew is closed\nNew demands all";
        assert_eq!(after_adding(lines), [""; 0]);
    }

    #[test]
    fn a_demand_or_the_need_for_a_feature_may_go() {
        assert_eq!(after("Policy demands plan", ""), [""; 0]);
        assert_eq!(after("[std] ", ""), [""; 0]);
        assert_eq!(after("[std] pub", "[serde] pub"), ["removed or changed: [std] pub enum Kind"]);
    }
}
