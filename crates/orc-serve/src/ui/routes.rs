//! Maps each path to its handler. Each request opens the workspace again, on a blocking thread.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, Sse};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Form, Router, middleware};
use futures_util::stream;
use maud::html;
use orc_engine::Workspace;
use orc_model::error::{Code, Error, Result};
use orc_model::limits;
use orc_model::names::TaskId;
use orc_model::text::plain;

use super::layout::{self, Page};
use super::state::Shared;
use super::{actions, diff, flow, guard, overview, task, tasks};

/// Changes that come closer together than this share one refresh.
const MIN_REFRESH_INTERVAL: Duration = Duration::from_millis(150);

type SharedState = State<Arc<Shared>>;

pub fn router(shared: &Arc<Shared>) -> Router {
    let root = format!("/{}", shared.token);
    let path = |rest: &str| format!("{root}/{rest}");
    let redirect_home = Redirect::to(&path(""));
    Router::new()
        .route(&root, get(move || async move { redirect_home }))
        .route(&path(""), get(overview_page))
        .route(&path("tasks"), get(task_list_page))
        .route(&path("tasks/{id}"), get(task_page))
        .route(&path("flows/{id}"), get(flow_page))
        .route(&path("diffs/{id}/{file}"), get(file_of_diff))
        .route(&path("act"), post(act))
        .route(&path("changes"), get(changes))
        .route(
            &path("page.css"),
            asset("text/css", include_str!("page.css")),
        )
        .route(
            &path("page.js"),
            asset("text/javascript", include_str!("page.js")),
        )
        .route(
            &path("icon.svg"),
            asset("image/svg+xml", include_str!("icon.svg")),
        )
        .fallback(unknown_page)
        .layer(DefaultBodyLimit::max(limits::DASHBOARD_REQUEST.max))
        .layer(middleware::from_fn_with_state(
            Arc::clone(shared),
            guard::guard,
        ))
        .with_state(Arc::clone(shared))
}

fn asset(content_type: &'static str, text: &'static str) -> MethodRouter<Arc<Shared>> {
    get(move || async move { ([(header::CONTENT_TYPE, content_type)], text) })
}

async fn overview_page(State(shared): SharedState) -> Response {
    page(&shared, overview::page).await
}

async fn task_list_page(
    State(shared): SharedState,
    Query(search): Query<tasks::Search>,
) -> Response {
    page(&shared, move |ws| tasks::page(ws, &search)).await
}

async fn task_page(
    State(shared): SharedState,
    Path(id): Path<TaskId>,
    Query(view): Query<task::View>,
) -> Response {
    page(&shared, move |ws| task::page(ws, &id, &view)).await
}

async fn flow_page(State(shared): SharedState, Path(id): Path<String>) -> Response {
    page(&shared, move |ws| flow::page(ws, &id)).await
}

async fn unknown_page(State(shared): SharedState) -> Response {
    page(&shared, |_| {
        Err(Error::usage(Code::UnknownPage, "there is no such page"))
    })
    .await
}

async fn file_of_diff(
    State(shared): SharedState,
    Path((id, file)): Path<(String, usize)>,
) -> Response {
    match with_workspace(&shared, move |ws| diff::one_file(ws, &id, file)).await {
        Ok(lines) => Html(lines.into_string()).into_response(),
        Err(error) => error_text(&error),
    }
}

async fn act(State(shared): SharedState, Form(action): Form<actions::Action>) -> Response {
    let state = Arc::clone(&shared);
    match with_workspace(&shared, move |ws| {
        actions::perform(ws, &action, &state.cancel)
    })
    .await
    {
        Ok(outcome) => outcome.into_response(),
        Err(error) => error_text(&error),
    }
}

/// Sends a server-sent event whenever the store changes.
async fn changes(State(shared): SharedState) -> impl IntoResponse {
    let mut changes = shared.changes.clone();
    // A page that reconnects may have missed a change.
    changes.mark_changed();
    Sse::new(stream::unfold(changes, |mut changes| async {
        changes.changed().await.ok()?;
        tokio::time::sleep(MIN_REFRESH_INTERVAL).await;
        changes.mark_unchanged();
        let event = Event::default().data("changed");
        Some((Ok::<_, Infallible>(event), changes))
    }))
}

/// Responds with the page that `render` makes, or with an error page.
async fn page(
    shared: &Shared,
    render: impl FnOnce(&Workspace) -> Result<Page> + Send + 'static,
) -> Response {
    let token = shared.token.clone();
    match with_workspace(shared, move |ws| {
        layout::in_workspace(ws, &token, &render(ws)?)
    })
    .await
    {
        Ok(document) => Html(document).into_response(),
        Err(error) => {
            let document = layout::without_workspace(&shared.token, &error_page(&error));
            (http_status(&error), Html(document)).into_response()
        }
    }
}

async fn with_workspace<T: Send + 'static>(
    shared: &Shared,
    work: impl FnOnce(&Workspace) -> Result<T> + Send + 'static,
) -> Result<T> {
    let host = shared.host.clone();
    let thread = tokio::task::spawn_blocking(move || work(&orc_engine::ops::open(host)?));
    match thread.await {
        Ok(result) => result,
        Err(_panic) => Err(Error::failed(
            Code::Internal,
            "the request failed because of a bug in orc",
        )),
    }
}

fn error_page(error: &Error) -> Page {
    let body = html! {
        section #error .empty {
            h1 { (plain(&error.message)) }
            p { (plain(error.hint.as_deref().unwrap_or_default())) }
            a href="./" { "Back to the overview" }
        }
    };
    Page {
        title: "Error".into(),
        body,
    }
}

fn error_text(error: &Error) -> Response {
    (http_status(error), plain(&error.in_full())).into_response()
}

fn http_status(error: &Error) -> StatusCode {
    match error.code {
        Code::UnknownTask
        | Code::UnknownFlow
        | Code::UnknownPatchSet
        | Code::UnknownFile
        | Code::UnknownPage
        | Code::UnknownRepo => StatusCode::NOT_FOUND,
        Code::Superseded | Code::WrongState | Code::Landing => StatusCode::CONFLICT,
        Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::Usage => StatusCode::BAD_REQUEST,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
