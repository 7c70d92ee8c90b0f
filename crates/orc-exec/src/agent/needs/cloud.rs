//! Finds the hosts and the credentials for Bedrock, Vertex AI and Foundry, without contacting them.
//!
//! `~/.aws` and gcloud's folder hold all of a user's cloud logins, so they stay hidden. An agent
//! reads only a file that a variable names.

use std::path::{Path, PathBuf};

use super::finder::Finder;
use super::settings_files::{read_json, read_text};
use super::{CloudLogin, Problem};

const AWS_VARIABLES: &[&str] = &[
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT_URL*",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_ROLE_ARN",
    "AWS_ROLE_SESSION_NAME",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
];
const AWS_CREDENTIALS_FILE: &str = "AWS_SHARED_CREDENTIALS_FILE";
const AWS_TOKEN_FILE: &str = "AWS_WEB_IDENTITY_TOKEN_FILE";

const GOOGLE_VARIABLES: &[&str] = &["CLOUD_ML_REGION", "GCLOUD_PROJECT", "GOOGLE_CLOUD_*"];
const GOOGLE_CREDENTIALS_FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
pub(super) const GOOGLE_LOGIN_URL: &str = "https://oauth2.googleapis.com";

/// Returns the AWS region that the agent's variables name, or the one that agents fall back on.
pub(super) fn aws_region(finder: &Finder) -> String {
    let region = finder.first_var(&["AWS_REGION", "AWS_DEFAULT_REGION"]);
    region.unwrap_or_else(|| "us-east-1".into())
}

/// Lets the agent reach Bedrock's runtime in `region`, or wherever AWS's own variables point.
pub(super) fn reach_bedrock(finder: &mut Finder, region: &str) {
    let url = finder.first_var(&["AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"]);
    finder.reach(&url.unwrap_or_else(|| format!("https://bedrock-runtime.{region}.amazonaws.com")));
}

/// Gives the agent the user's AWS credentials, and records whether they would work in the sandbox.
pub(super) fn sign_in_to_aws(finder: &mut Finder, region: &str) {
    finder.pass(AWS_VARIABLES);
    finder.switch("AWS_EC2_METADATA_DISABLED", "true");
    finder.read_file_in("AWS_CONFIG_FILE");
    finder.read_file_in("AWS_CA_BUNDLE");
    let credentials_file = finder.read_file_in(AWS_CREDENTIALS_FILE);
    let token_file = finder.read_file_in(AWS_TOKEN_FILE);
    if token_file.is_some() {
        let default = format!("https://sts.{region}.amazonaws.com");
        finder.reach_configured("AWS_ENDPOINT_URL_STS", &default);
    }

    let has_keys =
        finder.var("AWS_ACCESS_KEY_ID").is_some() && finder.var("AWS_SECRET_ACCESS_KEY").is_some();
    let (credentials, file) = if finder.var("AWS_BEARER_TOKEN_BEDROCK").is_some() {
        (Ok("AWS_BEARER_TOKEN_BEDROCK"), None)
    } else if has_keys {
        (Ok("AWS_SECRET_ACCESS_KEY"), None)
    } else if let Some(file) = credentials_file {
        (check_aws_profile(finder, &file), Some(file))
    } else if let Some(file) = token_file {
        (check_exists(AWS_TOKEN_FILE, &file), Some(file))
    } else {
        let problem = Problem {
            message: "it has no credentials: `~/.aws` is hidden from jobs".into(),
            hint: format!(
                "export a Bedrock API key as AWS_BEARER_TOKEN_BEDROCK, or put keys that may only \
                 call Bedrock in a file of their own and set \
                 `env.{AWS_CREDENTIALS_FILE} = \"~/.aws/bedrock\"` under [agents.{}] in orc.toml",
                finder.agent.name
            ),
        };
        (Err(problem), None)
    };
    record(finder, "Bedrock", credentials, file);
}

/// Checks that the credentials `file` has keys for the profile in use.
fn check_aws_profile(finder: &Finder, file: &Path) -> Result<&'static str, Problem> {
    check_exists(AWS_CREDENTIALS_FILE, file)?;
    let profile = finder
        .var("AWS_PROFILE")
        .unwrap_or_else(|| "default".into());
    let heading = format!("[{profile}]");
    let text = read_text(file).to_ascii_lowercase();
    let section: Vec<&str> = text
        .lines()
        .map(str::trim)
        .skip_while(|line| !line.eq_ignore_ascii_case(&heading))
        .skip(1)
        .take_while(|line| !line.starts_with('['))
        .collect();
    let has = |key: &str| section.iter().any(|line| line.starts_with(key));
    if has("aws_access_key_id") && has("aws_secret_access_key") {
        return Ok(AWS_CREDENTIALS_FILE);
    }
    Err(Problem {
        message: format!("{} has no keys for the profile `{profile}`", file.display()),
        hint: format!(
            "add `aws_access_key_id` and `aws_secret_access_key` under `{heading}` there, or set \
             AWS_PROFILE to a profile that has them"
        ),
    })
}

/// Returns the address of Vertex AI in a region.
pub(super) fn vertex_url(region: &str) -> String {
    match region {
        "global" => "https://aiplatform.googleapis.com".into(),
        "us" | "eu" => format!("https://aiplatform.{region}.rep.googleapis.com"),
        _ => format!("https://{region}-aiplatform.googleapis.com"),
    }
}

/// Gives the agent the user's Google Cloud credentials, and records whether they would work in the
/// sandbox.
pub(super) fn sign_in_to_google(finder: &mut Finder) {
    finder.pass(GOOGLE_VARIABLES);
    finder.switch("METADATA_SERVER_DETECTION", "none");
    let file = finder.read_file_in(GOOGLE_CREDENTIALS_FILE);
    let credentials = match &file {
        Some(file) => reach_google_login(finder, file),
        None => Err(Problem {
            message: "it has no credentials: gcloud's folder is hidden from jobs".into(),
            hint: format!(
                "save the key of a service account that may only call Vertex AI, and set \
                 `env.{GOOGLE_CREDENTIALS_FILE} = \"~/.config/gcloud/vertex.json\"` under \
                 [agents.{}] in orc.toml",
                finder.agent.name
            ),
        }),
    };
    record(finder, "Vertex AI", credentials, file);
}

/// Lets the agent reach the hosts at which the credentials in `file` are exchanged for a token.
fn reach_google_login(finder: &mut Finder, file: &Path) -> Result<&'static str, Problem> {
    check_exists(GOOGLE_CREDENTIALS_FILE, file)?;
    let credentials = read_json(file);
    if !credentials["type"].is_string() {
        return Err(Problem {
            message: format!("{} is not a file of Google credentials", file.display()),
            hint: format!(
                "create one with `gcloud iam service-accounts keys create {} --iam-account ACCOUNT`",
                file.display()
            ),
        });
    }
    finder.reach(GOOGLE_LOGIN_URL);
    if finder.may_be_a_workers(file) {
        return Ok(GOOGLE_CREDENTIALS_FILE);
    }
    for key in [
        "token_uri",
        "token_url",
        "service_account_impersonation_url",
    ] {
        finder.reach(credentials[key].as_str().unwrap_or_default());
    }
    if let Some(token_file) = credentials["credential_source"]["file"].as_str() {
        finder.read(Path::new(token_file));
    }
    Ok(GOOGLE_CREDENTIALS_FILE)
}

/// Gives the agent the user's Azure credentials, unless one of `keys` is set, and records whether it
/// has any.
pub(super) fn sign_in_to_azure(finder: &mut Finder, keys: &[&'static str]) {
    let credentials = if let Some(key) = finder.first_set(keys) {
        Ok(key)
    } else if finder.var("AZURE_CLIENT_SECRET").is_some() {
        finder.pass(&[
            "AZURE_AUTHORITY_HOST",
            "AZURE_CLIENT_ID",
            "AZURE_CLIENT_SECRET",
            "AZURE_TENANT_ID",
        ]);
        finder.reach_configured("AZURE_AUTHORITY_HOST", "https://login.microsoftonline.com");
        Ok("AZURE_CLIENT_SECRET")
    } else {
        Err(Problem {
            message: "it has no credentials: `~/.azure` is hidden from jobs".into(),
            hint: format!(
                "export {}, or AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET",
                keys[0]
            ),
        })
    };
    record(finder, "Foundry", credentials, None);
}

fn check_exists(variable: &'static str, file: &Path) -> Result<&'static str, Problem> {
    if file.is_absolute() && file.is_file() {
        return Ok(variable);
    }
    Err(Problem {
        message: format!(
            "{variable} is `{}`, which is not the full path of a file",
            file.display()
        ),
        hint: format!("create that file, or correct {variable}"),
    })
}

fn record(
    finder: &mut Finder,
    cloud: &'static str,
    credentials: Result<&'static str, Problem>,
    file: Option<PathBuf>,
) {
    finder.needs.cloud_login = Some(CloudLogin {
        cloud,
        credentials,
        file,
    });
}
