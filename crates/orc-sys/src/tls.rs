//! The cryptography behind every TLS connection.

use std::sync::Arc;

/// Returns the provider that orc configures rustls with.
pub fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    #[expect(
        deprecated,
        reason = "it lacks only post-quantum key exchange, and builds far quicker than its successor"
    )]
    let provider = rustls::crypto::ring::default_provider();
    Arc::new(provider)
}
