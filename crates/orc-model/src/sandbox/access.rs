//! Decides whether a job may reach a host, first by its name and then by each of its addresses.

use std::net::IpAddr;

use super::{AddressClass, Endpoint, HostRule, Network};

/// The names of clouds' metadata services. An upstream proxy may resolve them where orc cannot.
const METADATA_NAMES: &[&str] = &[
    "instance-data",
    "instance-data.ec2.internal",
    "metadata",
    "metadata.goog",
    "metadata.google.internal",
];

impl Network {
    /// Tells whether the job may ask for `endpoint`. If not, its name must not even be looked up,
    /// as a lookup carries data to whoever serves the name.
    pub fn allows_host(&self, endpoint: &Endpoint) -> bool {
        if self.is_open {
            return true;
        }
        endpoint.has_valid_host() && (self.has_rule_for(endpoint) || self.may_learn(endpoint))
    }

    /// Tells whether the job may connect to `address`, which is of `class`, and to which the host
    /// of `endpoint` resolves.
    pub fn allows_address(
        &self,
        endpoint: &Endpoint,
        address: IpAddr,
        class: AddressClass,
    ) -> bool {
        if !self.allows_host(endpoint) {
            return false;
        }
        let literal = Endpoint::new(&address.to_string(), endpoint.port);
        if self.is_open || self.has_rule_for(&literal) {
            return true;
        }
        let is_trusted = self.is_trusted(endpoint);
        let is_learned = self.may_learn(endpoint) && self.may_learn(&literal);
        let is_port_allowed = self.has_rule_for(&Endpoint::new("localhost", endpoint.port));
        match class {
            AddressClass::Metadata => false,
            AddressClass::Localhost => is_trusted || is_port_allowed,
            AddressClass::ThisMachine => is_trusted || is_port_allowed || is_learned,
            AddressClass::Private => is_trusted || is_learned || self.names_exactly(endpoint),
            AddressClass::Public => is_learned || self.has_rule_for(endpoint),
        }
    }

    /// Tells whether the job may look `name` up, which it may if it may reach any of its ports.
    pub fn allows_lookup(&self, name: &str) -> bool {
        let endpoint = Endpoint::new(name, 0);
        self.allows_host(&endpoint) || (endpoint.has_valid_host() && self.names_host(name))
    }

    /// Tells whether a rule covers `host`, on whatever port.
    pub fn names_host(&self, host: &str) -> bool {
        let endpoint = Endpoint::new(host, 0);
        self.trusted
            .iter()
            .any(|trusted| trusted.host == endpoint.host)
            || self.allowed.iter().any(|rule| rule.matches_host(&endpoint))
    }

    /// Returns the hosts that the rules write as addresses.
    pub fn literal_addresses(&self) -> Vec<IpAddr> {
        let mut addresses: Vec<_> = self.trusted.iter().filter_map(Endpoint::address).collect();
        for rule in &self.allowed {
            if let HostRule::Host { host, .. } = rule
                && let Ok(address) = host.parse()
            {
                addresses.push(address);
            }
        }
        addresses.sort_unstable();
        addresses.dedup();
        addresses
    }

    /// Tells whether a rule allows `endpoint`, as opposed to the job's learning.
    pub fn has_rule_for(&self, endpoint: &Endpoint) -> bool {
        self.is_trusted(endpoint) || self.allowed.iter().any(|rule| rule.matches(endpoint))
    }

    fn is_trusted(&self, endpoint: &Endpoint) -> bool {
        let mut rules = self.trusted.iter().cloned().map(HostRule::from);
        rules.any(|rule| rule.matches(endpoint))
    }

    /// Tells whether a rule without a wildcard allows `endpoint`. Anyone may be able to add a name
    /// below a domain, and to point it at a private network.
    fn names_exactly(&self, endpoint: &Endpoint) -> bool {
        let mut rules = self.allowed.iter();
        rules.any(|rule| matches!(rule, HostRule::Host { .. }) && rule.matches(endpoint))
    }

    fn may_learn(&self, endpoint: &Endpoint) -> bool {
        let is_metadata = match endpoint.address() {
            Some(address) => AddressClass::of(address, &[]) == AddressClass::Metadata,
            None => METADATA_NAMES.contains(&endpoint.host.as_str()),
        };
        self.learns
            && !is_metadata
            && !endpoint.is_localhost()
            && !self.never_learned.iter().any(|rule| rule.matches(endpoint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PUBLIC: &str = "203.0.113.9";
    const INTERFACE: &str = "192.168.1.7";
    const METADATA: &str = "169.254.169.254";

    fn rules(rules: &[&str]) -> Vec<HostRule> {
        rules.iter().map(|rule| rule.parse().unwrap()).collect()
    }

    fn allowing(allowed: &[&str]) -> Network {
        Network {
            allowed: rules(allowed),
            ..Network::default()
        }
    }

    /// Tells whether `host` may be reached on port 443 if it resolves to `address`.
    fn reaches(network: &Network, host: &str, address: &str) -> bool {
        let address = address.parse().unwrap();
        let class = AddressClass::of(address, &[INTERFACE.parse().unwrap()]);
        network.allows_address(&Endpoint::new(host, 443), address, class)
    }

    #[test]
    fn a_name_may_lead_to_a_private_network_but_a_wildcard_may_not() {
        let network = allowing(&["mirror.test", "*.cdn.test"]);
        assert!(reaches(&network, "mirror.test", "10.0.0.5"));
        assert!(reaches(&network, "a.cdn.test", PUBLIC));
        assert!(!reaches(&network, "a.cdn.test", "10.0.0.5"));
        assert!(!reaches(&network, "other.test", PUBLIC));
    }

    #[test]
    fn a_name_leads_to_this_machine_only_if_the_port_or_the_address_is_allowed_too() {
        for address in ["127.0.0.1", "::ffff:127.0.0.2", "::", INTERFACE] {
            assert!(!reaches(&allowing(&["a.test"]), "a.test", address));
            assert!(!reaches(&allowing(&["a.test", "80"]), "a.test", address));
            assert!(reaches(&allowing(&["a.test", "443"]), "a.test", address));
        }
        let network = allowing(&["a.test", INTERFACE]);
        assert!(reaches(&network, "a.test", INTERFACE));
        assert!(!reaches(&network, "b.test", INTERFACE));
    }

    #[test]
    fn a_trusted_name_may_lie_on_this_machine() {
        let mut network = Network::default();
        network.trusted.push(Endpoint::new("model.test", 443));
        assert!(reaches(&network, "model.test", "127.0.0.1"));
        assert!(!reaches(&network, "model.test", METADATA));
        assert!(!network.allows_host(&Endpoint::new("model.test", 22)));
    }

    #[test]
    fn a_metadata_address_has_to_be_written_literally() {
        assert!(!reaches(&allowing(&["a.test", "443"]), "a.test", METADATA));
        assert!(reaches(&allowing(&[METADATA]), METADATA, METADATA));
    }

    #[test]
    fn a_job_that_learns_reaches_all_but_models_localhost_and_metadata() {
        let network = Network {
            learns: true,
            never_learned: rules(&["model.test", "10.0.0.9"]),
            ..Network::default()
        };
        for address in [PUBLIC, "10.0.0.5", "127.0.0.2"] {
            assert!(reaches(&network, "a.test", address), "{address}");
        }
        for address in ["127.0.0.1", METADATA, "10.0.0.9"] {
            assert!(!reaches(&network, "a.test", address), "{address}");
        }
        for host in ["model.test", "localhost", METADATA, "metadata", "a b"] {
            assert!(!network.allows_host(&Endpoint::new(host, 443)), "{host}");
        }
    }

    #[test]
    fn text_that_only_ends_like_an_allowed_name_is_refused() {
        let network = allowing(&["*.cdn.test"]);
        for host in ["other.test#.cdn.test", "other.test\0.cdn.test", ".cdn.test"] {
            assert!(!network.allows_host(&Endpoint::new(host, 443)), "{host}");
        }
    }
}
