//! Lets this binary stand in for a web server and its client.

#[test]
fn helper() {
    orc_testkit::web::act();
}
