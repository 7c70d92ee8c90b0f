//! Lists the names that mean the same in every project: those of languages and test libraries.

/// Tells whether `word` is in a list that is separated by spaces.
pub fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Words that begin a statement with a block.
pub const CONTROL: &str = "if else elif for while loop match switch select try catch except \
    finally with do when unsafe async move func fn fun function def defer go";

/// Other words that are not the names of functions or variables.
pub const KEYWORDS: &str = "return in of range and or not is as assert throw raise yield case \
    let var val const true false True False nil null None undefined _";

/// Words before a declaration that do not change what a test checks.
pub const MODIFIERS: &str = "pub public private protected internal final static export async mut";

pub const NUMBER_TYPES: &str = "i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64 int \
    int8 int16 int32 int64 uint uint8 uint16 uint32 uint64 float32 float64";

/// Words that end a test early, skip it, hide its failure, or redefine a name for a whole block.
pub const ESCAPES: &str = "return break continue goto yield exit Exit _exit Goexit abort halt \
    Skip Skipf SkipNow skip skipIf skipif skipUnless skipTest SkipTest importorskip xfail xit \
    xtest todo only fails failing expectedFailure assumeTrue assumeFalse assumeThat recover \
    macro_rules macro_rules! use fn function";

/// Words that show that a test passes when it panics or throws.
pub const EXPECTING_FAILURE: &str = "should_panic compile_fail catch_unwind recover Panics \
    PanicsWithValue PanicsWithError assertThrows assertFails assertFailsWith assertThatThrownBy \
    shouldThrow raises assertRaises assertRaisesRegex throws rejects toThrow";

/// Attributes that may come and go, because they neither skip a test nor change its verdict.
pub const HARMLESS_ATTRIBUTES: &str = "allow expect deny warn inline derive must_use track_caller \
    rustfmt macro_use doc test Test Override Suppress SuppressWarnings Throws DisplayName";

/// Attributes that each add one case to a test.
pub const CASE_ATTRIBUTES: &str = "case test_case";

/// Definitions that a runner calls, or reads, without any test naming them.
pub const HOOKS: &str = "TestMain init main _ setUp tearDown setUpClass setUpModule setup_method \
    setup_function setup_module SetupTest SetupSuite load_tests pytestmark collect_ignore __test__";

/// Methods that take the value out of a result, and fail the test if there is none.
pub const UNWRAPPING: &str = "unwrap expect ? orElseThrow getOrThrow";

/// Methods without arguments that only change how a value is held.
pub const CONVERSIONS: &str = "await clone cloned copied into to_owned to_string to_vec as_str \
    as_ref as_mut as_slice as_deref as_bytes as_path to_path_buf into_owned iter into_iter collect";

/// Types whose `new`, `from` or `of` only changes how a value is held.
pub const HOLDERS: &str = "String Box Rc Arc Vec OsStr OsString Path PathBuf Cow Optional";

/// The beginnings of the names of functions that change their receiver or an argument.
const MUTATING: &str = "add append clear copy dedup delete drain extend fill insert next pop push \
    put remove replace reset resize retain reverse set shift sort splice store swap take truncate \
    update write";

/// Go's packages whose functions are never the code under test.
pub const STANDARD_PACKAGES: &str = "assert require bytes cmp cmpopts errors filepath fmt maps \
    math os reflect regexp runtime slices sort strconv strings testing time";

/// Where the usual assertions are imported from.
pub const ASSERTION_LIBRARIES: &str = "pretty_assertions similar_asserts assert_matches assert_cmd \
    assert_fs approx insta std core junit assertj hamcrest kotlin kotest truth chai vitest \
    node:assert node:assert/strict @jest/globals github.com/stretchr/testify/assert \
    github.com/stretchr/testify/require gotest.tools/v3/assert";

/// Functions of standard libraries that compare, measure or select, in lower case without `_`.
const STANDARD_FUNCTIONS: &str = "abs all any cap ceil cmp contains containskey count endswith eq \
    err every filter find first floor ge gt includes is isempty iserr isfinite isnan isnone \
    isnotempty isok ispresent issome issomeand isokand iserrand last le len length listof lt map \
    mapof max min ne none not of ok round setof size skip some sorted startswith take tolowercase \
    touppercase trim trimend trimstart trunc unwrap unwraperr unwrapor unwrapordefault";

/// Returns the words of a name in lower case, whether it is in snake case or camel case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in name.chars() {
        if character.is_uppercase() && follows_lower_case {
            spaced.push('_');
        }
        follows_lower_case = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    spaced.split(['_', '!']).map(str::to_owned).collect()
}

fn has_word(name: &str, list: &str) -> bool {
    words(name).iter().any(|word| is_in(list, word))
}

pub fn is_assertion(name: &str) -> bool {
    has_word(name, "assert require should") || is_in("expect verify fail", name)
}

/// Tells whether a function of this name probably compares values, as a library's matchers do.
pub fn is_comparison(name: &str) -> bool {
    let comparing = "approx be check compare diff eq equal equals expect near same verify within";
    is_assertion(name)
        || has_word(name, comparing)
        || is_in(STANDARD_FUNCTIONS, &words(name).concat())
}

pub fn is_expected_value(name: &str) -> bool {
    has_word(name, "want wants wanted expect expected exp golden")
}

pub fn is_mutating(name: &str) -> bool {
    is_in(MUTATING, &words(name)[0])
}

/// Tells whether one name looks like the opposite of the other, as `is_invalid` is of `is_valid`.
pub fn are_opposites(one: &str, other: &str) -> bool {
    let negates = |negative: &str, positive: &str| {
        let positive = words(positive);
        words(negative)
            .iter()
            .filter(|word| !positive.contains(word))
            .any(|word| {
                let stems =
                    ["in", "un", "non", "dis", "im"].map(|prefix| word.strip_prefix(prefix));
                is_in("not no non", word)
                    || stems
                        .iter()
                        .flatten()
                        .any(|stem| positive.iter().any(|word| word == stem))
            })
    };
    negates(one, other) || negates(other, one)
}
