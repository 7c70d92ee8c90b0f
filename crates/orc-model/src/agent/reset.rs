//! Reads when a usage limit ends from an agent's error, and works out that moment.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex_lite::{Captures, Regex};

/// A limit that ends within this time is no more than a rate limit.
const SOON: Duration = Duration::from_secs(120);

/// Agents leave out the seconds and clocks differ, so a time that passed this recently is not
/// tomorrow's.
const JUST_PASSED: SignedDuration = SignedDuration::from_mins(10);

/// No limit lasts for more than a month, so a later time has been misread.
const LONGEST_LIMIT: SignedDuration = SignedDuration::from_hours(32 * 24);

/// A count since 1970 that is above this is in milliseconds.
const MAX_UNIX_SECONDS: f64 = 1e11;

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// The words after which an error says when the limit ends.
static INTRODUCTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:\b(?:resets?|try again|retry)\s+(?:(?:at|in|on|after)\s+)?|limit reached\|)")
});
static UNIX_TIME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\d{10,13}\b"));
static ISO_TIME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\d{4}-\d\d-\d\d[T ][\d:.]+(?:Z|[+-]\d\d:?\d\d)"));
static DURATION_PART: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(?:[\s,]|and)*(\d+(?:\.\d+)?)\s*([a-z]+)"));
static CLOCK_TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^(?:(?:today|tomorrow)\s+)?",
        r"(?:(?<weekday>mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?",
        r"(?:(?<month>[a-z]{3})[a-z]*\.?\s+(?<day>\d{1,2})(?:st|nd|rd|th)?\b,?\s*",
        r"(?:(?<year>\d{4}),?\s*)?)?",
        r"(?:(?:at\s+)?(?<hour>\d{1,2})(?::(?<minute>\d\d)(?::(?<second>\d\d))?)?\s*(?<half>[ap]m\b)?)?",
        r"\s*(?:\((?<zone>[\w/+-]+)\)|(?<utc>utc|gmt)\b)?",
    ))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// When a usage limit ends, as the agent has put it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reset {
    At(Timestamp),
    After(Duration),
    Clock {
        day: Day,
        time: Time,
        /// The name of the time zone. Without one, the time is local.
        zone: Option<String>,
    },
}

/// The days on which a time of day may be meant. The first that is still to come counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Day {
    Any,
    /// Monday is 0.
    Weekday(i8),
    Date {
        year: Option<i16>,
        month: i8,
        day: i8,
    },
}

impl Reset {
    /// Finds a phrase such as `resets 4am (UTC)` or `try again in 2 hours` in an error.
    pub(super) fn find(message: &str) -> Option<Self> {
        // Times are often formatted with a space that does not break.
        let message = message.replace(['\u{a0}', '\u{202f}'], " ");
        let mut introductions = INTRODUCTION.find_iter(&message);
        introductions.find_map(|introduction| Self::parse(&message[introduction.end()..]))
    }

    /// Returns the reset at a number of seconds, or of milliseconds, since 1970.
    pub(super) fn at_unix_time(count: f64) -> Option<Self> {
        let seconds = if count > MAX_UNIX_SECONDS {
            count / 1000.0
        } else {
            count
        };
        let time = Timestamp::from_second(seconds.ceil() as i64).ok()?;
        Some(Self::At(time))
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some(count) = UNIX_TIME.find(text) {
            return Self::at_unix_time(count.as_str().parse().ok()?);
        }
        if let Some(time) = ISO_TIME.find(text) {
            return time.as_str().parse().ok().map(Self::At);
        }
        match parse_duration(text) {
            Some(duration) => Some(Self::After(duration)),
            None => parse_clock_time(text),
        }
    }

    pub(super) fn is_soon(&self) -> bool {
        matches!(self, Self::After(duration) if *duration < SOON)
    }

    /// Returns the name of the time zone that the agent has given.
    pub fn zone(&self) -> Option<&str> {
        match self {
            Self::Clock { zone, .. } => zone.as_deref(),
            Self::At(_) | Self::After(_) => None,
        }
    }

    /// Returns the moment of the reset, unless it has passed or is too far away to be believed.
    /// `now` has to be in the reset's time zone.
    pub fn moment(&self, now: &ZonedDateTime) -> Option<Timestamp> {
        let moment = match self {
            Self::At(moment) => *moment,
            Self::After(duration) => now.timestamp().checked_add(*duration).ok()?,
            Self::Clock { day, time, .. } => next_occurrence(*day, *time, now)?,
        };
        let left = moment.duration_since(now.timestamp());
        (left.is_positive() && left <= LONGEST_LIMIT).then_some(moment)
    }
}

impl Day {
    fn includes(self, date: Date) -> bool {
        match self {
            Self::Any => true,
            Self::Weekday(weekday) => date.weekday().to_monday_zero_offset() == weekday,
            Self::Date { year, month, day } => {
                (date.month(), date.day()) == (month, day)
                    && year.is_none_or(|year| year == date.year())
            }
        }
    }
}

/// Returns the first moment with this `time` on such a `day` that is to come or has just passed.
fn next_occurrence(day: Day, time: Time, now: &ZonedDateTime) -> Option<Timestamp> {
    let earliest = now.timestamp().checked_sub(JUST_PASSED).ok()?;
    let mut date = now.date().yesterday().ok()?;
    for _ in 0..=LONGEST_LIMIT.as_hours() / 24 + 1 {
        let moment = now.time_zone().to_timestamp(date.to_datetime(time)).ok()?;
        if day.includes(date) && moment >= earliest {
            return Some(moment);
        }
        date = date.tomorrow().ok()?;
    }
    None
}

/// Reads a length of time such as `2 days 3 hours` or `21h1m15.5s` from the start of `text`.
fn parse_duration(mut text: &str) -> Option<Duration> {
    let mut total = None;
    while let Some(part) = DURATION_PART.captures(text) {
        let unit = match part[2].to_lowercase().as_str() {
            "d" | "day" | "days" => 86_400.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "ms" => 0.001,
            _ => break,
        };
        *total.get_or_insert(0.0) += unit * part[1].parse::<f64>().ok()?;
        text = &text[part[0].len()..];
    }
    Duration::try_from_secs_f64(total?).ok()
}

/// Reads a time such as `4am (UTC)` or `Oct 10th, 2026 3:45 PM` from the start of `text`.
fn parse_clock_time(text: &str) -> Option<Reset> {
    let parts = CLOCK_TIME.captures(text)?;
    let day = if let Some(month) = parts.name("month") {
        Day::Date {
            year: number(&parts, "year"),
            month: position(&MONTHS, month.as_str())? + 1,
            day: number(&parts, "day")?,
        }
    } else if let Some(weekday) = parts.name("weekday") {
        Day::Weekday(position(&WEEKDAYS, weekday.as_str())?)
    } else {
        Day::Any
    };
    let minute: Option<i8> = number(&parts, "minute");
    let hour = match (number::<i8>(&parts, "hour"), parts.name("half")) {
        (Some(hour), Some(half)) if half.as_str().eq_ignore_ascii_case("pm") => hour % 12 + 12,
        (Some(hour), Some(_)) => hour % 12,
        (Some(hour), None) if minute.is_some() => hour,
        (None, _) if day != Day::Any => 0,
        // A bare number is no time of day.
        _ => return None,
    };
    let second = number(&parts, "second").unwrap_or(0);
    let zone = match (parts.name("zone"), parts.name("utc")) {
        (Some(zone), _) => Some(zone.as_str().into()),
        (None, Some(_)) => Some("UTC".into()),
        (None, None) => None,
    };
    let time = Time::new(hour, minute.unwrap_or(0), second, 0).ok()?;
    Some(Reset::Clock { day, time, zone })
}

fn number<T: std::str::FromStr>(parts: &Captures, name: &str) -> Option<T> {
    parts.name(name)?.as_str().parse().ok()
}

fn position(names: &[&str], name: &str) -> Option<i8> {
    let index = names.iter().position(|it| it.eq_ignore_ascii_case(name))?;
    i8::try_from(index).ok()
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    /// Returns the moment that `message` means on a Thursday, at 23:05 in New York.
    fn moment(message: &str) -> Option<String> {
        let reset = Reset::find(message)?;
        let zone = match reset.zone() {
            Some("UTC") => TimeZone::UTC,
            Some("Asia/Tokyo") => TimeZone::posix("JST-9").unwrap(),
            _ => TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap(),
        };
        let now: Timestamp = "2027-01-01T04:05:00Z".parse().unwrap();
        Some(reset.moment(&now.to_zoned_datetime(zone))?.to_string())
    }

    #[test]
    fn each_agents_wording_gives_the_moment() {
        for (message, expected) in [
            ("limit · resets 5am (UTC)", "01T05:00:00"),
            ("limit · resets 3am (UTC)", "02T03:00:00"),
            ("resets 12am (UTC)", "02T00:00:00"),
            ("resets 12:30pm (UTC)", "01T12:30:00"),
            ("resets 6:50pm (Asia/Tokyo)", "01T09:50:00"),
            ("resets 3:45\u{202f}pm", "01T20:45:00"),
            ("resets Jan 3 at 9am", "03T14:00:00"),
            ("resets Jan 3, 9am (UTC)", "03T09:00:00"),
            ("resets Jan 3, 2027, 9:30am (UTC)", "03T09:30:00"),
            ("resets Jan 3 (UTC)", "03T00:00:00"),
            ("resets Mon 12:00am", "04T05:00:00"),
            ("Your limit will reset at 16:00 UTC.", "01T16:00:00"),
            ("or try again at 11:45 PM.", "01T04:45:00"),
            ("Try again at Jan 2nd, 2027 3:45 PM.", "02T20:45:00"),
            ("try again in 2 days 3 hours 1 minute.", "03T07:06:00"),
            ("Your quota will reset after 1h1m15s.", "01T05:06:15"),
            ("Try again later. It will reset in 5 minutes", "01T04:10:00"),
            ("resets at 2027-01-01T07:00:00+01:00", "01T06:00:00"),
            ("usage limit reached|1798783200", "01T06:00:00"),
        ] {
            let expected = format!("2027-01-{expected}Z");
            assert_eq!(moment(message), Some(expected), "{message}");
        }
    }

    #[test]
    fn a_time_that_has_just_passed_or_makes_no_sense_gives_no_moment() {
        for message in [
            "resets 4am (UTC)",
            "try again at 11:05 PM",
            "try again at Dec 30th, 2026 3:45 PM",
            "resets Feb 30 at 9am",
            "resets 25:00",
            "resets 3",
            "retry 3 of 10",
            "try again later",
            "try again in 99999999999999999999 days",
            "usage limit reached|9999999999",
        ] {
            assert_eq!(moment(message), None, "{message}");
        }
    }
}
