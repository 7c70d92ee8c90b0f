//! Reads the time at which a report begins.

use jiff::civil::{Date, DateTime, Time};
use jiff::{Timestamp, ZonedDateTime};

use crate::error::{Code, Error, Result};
use crate::text::one_line;

const FORMS: &str = "give a length of time such as `8h` or `2d`, or a time such as `18:00`, \
    `yesterday`, `2026-03-01`, `2026-03-01 18:00` or `2026-03-01T18:00:00Z`";

/// Returns the moment in the past that `text` names. A time without an offset is in the zone of
/// `now`, and a time of day alone is the last one that has passed.
pub fn parse_since(text: &str, now: &ZonedDateTime) -> Result<Timestamp> {
    let refuse = |why: &str| {
        let message = format!("cannot report since `{}`: {why}", one_line(text, 80));
        Error::usage(Code::Usage, message).hint(FORMS)
    };
    let trimmed = text.trim();
    let lower_case = trimmed.to_lowercase();
    let moment = length_of_time(trimmed, now)
        .or_else(|| trimmed.parse().ok())
        .or_else(|| time_of_day(trimmed, now))
        .or_else(|| day_and_time(&lower_case, now));
    match moment {
        None => Err(refuse("that is not a time")),
        Some(moment) if moment > now.timestamp() => Err(refuse("that is in the future")),
        // Stored times are compared as text, which would go wrong for a negative year.
        Some(moment) => Ok(moment.max(Timestamp::UNIX_EPOCH)),
    }
}

/// Reads `8h`, `1h30m` or `2 days ago`.
fn length_of_time(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let length = humantime::parse_duration(text.trim_end_matches(" ago")).ok()?;
    let moment = now.timestamp().checked_sub(length);
    Some(moment.unwrap_or(Timestamp::UNIX_EPOCH))
}

/// Reads `18:00`, which is yesterday's until that time has come today.
fn time_of_day(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let time = clock_time(text)?;
    let today = in_zone_of(now, now.date().to_datetime(time))?;
    if today <= now.timestamp() {
        return Some(today);
    }
    in_zone_of(now, now.date().yesterday().ok()?.to_datetime(time))
}

/// Reads `today`, `yesterday` or a date, with a time of day or else from its start.
fn day_and_time(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let (date, rest) = if let Some(rest) = text.strip_prefix("today") {
        (now.date(), rest)
    } else if let Some(rest) = text.strip_prefix("yesterday") {
        (now.date().yesterday().ok()?, rest)
    } else {
        let (date, rest) = text.split_at_checked("2026-03-01".len())?;
        (date.parse::<Date>().ok()?, rest)
    };
    let time = match rest {
        "" => Time::midnight(),
        _ => clock_time(rest.strip_prefix([' ', 't'])?.trim())?,
    };
    in_zone_of(now, date.to_datetime(time))
}

fn clock_time(text: &str) -> Option<Time> {
    ["%H:%M", "%H:%M:%S%.f"]
        .iter()
        .find_map(|format| Time::strptime(format, text).ok())
}

fn in_zone_of(now: &ZonedDateTime, local: DateTime) -> Option<Timestamp> {
    let zoned = local.to_zoned_datetime(now.time_zone().clone()).ok()?;
    Some(zoned.timestamp())
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    /// Parses `text` at 08:30 in Berlin, on the morning after the clocks went forward.
    fn since(text: &str) -> Result<String> {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now: Timestamp = "2026-03-29T06:30:00Z".parse().unwrap();
        Ok(parse_since(text, &now.to_zoned_datetime(berlin))?.to_string())
    }

    #[test]
    fn each_form_names_its_moment() {
        for (text, moment) in [
            ("8h", "2026-03-28T22:30:00Z"),
            ("1h30m", "2026-03-29T05:00:00Z"),
            ("2d", "2026-03-27T06:30:00Z"),
            ("2 days ago", "2026-03-27T06:30:00Z"),
            ("99999y", "1970-01-01T00:00:00Z"),
            ("18:00", "2026-03-28T17:00:00Z"),
            ("8:00", "2026-03-29T06:00:00Z"),
            ("today", "2026-03-28T23:00:00Z"),
            (" Yesterday ", "2026-03-27T23:00:00Z"),
            ("yesterday 18:00", "2026-03-28T17:00:00Z"),
            ("2026-03-01", "2026-02-28T23:00:00Z"),
            ("2026-03-01 18:00", "2026-03-01T17:00:00Z"),
            ("2026-03-01T18:00:05", "2026-03-01T17:00:05Z"),
            ("2026-03-01T18:00:00Z", "2026-03-01T18:00:00Z"),
            ("2026-03-01T18:00:00.250-05:00", "2026-03-01T23:00:00.25Z"),
        ] {
            assert_eq!(since(text).unwrap(), moment, "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in [
            "",
            "8",
            "-8h",
            "soon",
            "25:00",
            "2026-02-30",
            "todays",
            "2026-03-0é",
        ] {
            let error = since(text).unwrap_err();
            assert!(error.message.ends_with("not a time"), "{text}: {error}");
        }
        for text in ["2027-01-01", "today 18:00"] {
            assert!(since(text).unwrap_err().message.ends_with("in the future"));
        }
    }
}
