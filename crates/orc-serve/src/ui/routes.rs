//! Which path gives what. Each request opens the workspace anew, on a thread of its own.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, Sse};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router, middleware};
use futures_util::stream;
use maud::html;
use orc_engine::Workspace;
use orc_model::error::{Code, Error, Result};
use orc_model::limits;
use orc_model::text::plain;

use super::frame::Page;
use super::{Shared, actions, diff, flow, frame, guard, overview, task, tasks};

/// Changes that come closer together than this share one refresh.
const PACE: Duration = Duration::from_millis(150);

type Own = State<Arc<Shared>>;

pub fn all(shared: &Arc<Shared>) -> Router {
    let top = format!("/{}", shared.token);
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
    };
    let at = |path: &str| format!("{top}/{path}");
    let home = Redirect::to(&at(""));
    Router::new()
        .route(&top, get(move || async move { home }))
        .route(&at(""), get(|own: Own| page(own, overview::page)))
        .route(
            &at("tasks"),
            get(|own: Own, Query(search)| page(own, move |ws| tasks::page(ws, &search))),
        )
        .route(
            &at("flows/{id}"),
            get(|own: Own, Path::<String>(id)| page(own, move |ws| flow::page(ws, &id))),
        )
        .route(
            &at("tasks/{id}"),
            get(|own: Own, Path(id), Query(view)| page(own, move |ws| task::page(ws, &id, &view))),
        )
        .route(&at("diffs/{id}/{file}"), get(file_of_diff))
        .route(&at("act"), post(act))
        .route(&at("changes"), get(changes))
        .route(&at("page.css"), asset("text/css", include_str!("page.css")))
        .route(
            &at("page.js"),
            asset("text/javascript", include_str!("page.js")),
        )
        .route(
            &at("icon.svg"),
            asset("image/svg+xml", include_str!("icon.svg")),
        )
        .fallback(|own: Own| {
            page(own, |_| {
                Err(Error::usage(Code::UnknownPage, "there is no such page"))
            })
        })
        .layer(DefaultBodyLimit::max(limits::DASHBOARD_REQUEST.max))
        .layer(middleware::from_fn_with_state(
            Arc::clone(shared),
            guard::guard,
        ))
        .with_state(Arc::clone(shared))
}

async fn in_workspace<T: Send + 'static>(
    shared: &Arc<Shared>,
    work: impl FnOnce(&Workspace) -> Result<T> + Send + 'static,
) -> Result<T> {
    let host = shared.host.clone();
    let done = tokio::task::spawn_blocking(move || work(&orc_engine::ops::open(host)?)).await;
    done.unwrap_or_else(|_| {
        Err(Error::failed(
            Code::Internal,
            "orc has hit a bug of its own",
        ))
    })
}

fn status(error: &Error) -> StatusCode {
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

async fn page(
    State(shared): Own,
    render: impl FnOnce(&Workspace) -> Result<Page> + Send + 'static,
) -> Response {
    let token = shared.token.clone();
    match in_workspace(&shared, move |ws| {
        frame::around(Some(ws), &token, render(ws)?)
    })
    .await
    {
        Ok(whole) => Html(whole).into_response(),
        Err(error) => {
            let body = html! { section #error .empty { h1 { (plain(&error.message)) } p { (plain(error.hint.as_deref().unwrap_or_default())) } a href="./" { "Back to the overview" } } };
            let whole = frame::around(
                None,
                &shared.token,
                Page {
                    title: "Error".into(),
                    body,
                },
            )
            .unwrap_or_default();
            (status(&error), Html(whole)).into_response()
        }
    }
}

fn answer(result: Result<impl IntoResponse>) -> Response {
    result.map_or_else(
        |error| (status(&error), plain(&error.in_full())).into_response(),
        IntoResponse::into_response,
    )
}

async fn file_of_diff(State(shared): Own, Path((id, file)): Path<(String, usize)>) -> Response {
    answer(
        in_workspace(&shared, move |ws| {
            Ok(Html(diff::one_file(ws, &id, file)?.into_string()))
        })
        .await,
    )
}

async fn act(State(shared): Own, Form(action): Form<actions::Action>) -> Response {
    let own = Arc::clone(&shared);
    answer(
        in_workspace(&shared, move |ws| {
            actions::carry_out(ws, &action, &own.cancel)
        })
        .await,
    )
}

async fn changes(State(shared): Own) -> impl IntoResponse {
    let mut changes = shared.changes.clone();
    // A page that connects again may have missed some.
    changes.mark_changed();
    Sse::new(stream::unfold(changes, |mut changes| async {
        changes.changed().await.ok()?;
        tokio::time::sleep(PACE).await;
        changes.mark_unchanged();
        Some((
            Ok::<_, Infallible>(Event::default().data("changed")),
            changes,
        ))
    }))
}
