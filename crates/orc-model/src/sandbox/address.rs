//! Sorts IP addresses by where a connection to them leads.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The addresses outside the link-local ranges at which clouds hand out a machine's credentials.
const METADATA_ADDRESSES: &[IpAddr] = &[
    // Alibaba, Azure and Oracle.
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V4(Ipv4Addr::new(192, 0, 0, 192)),
    // AWS, for machines and for pods, and Google.
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressClass {
    /// An address that means the same as `localhost`.
    Localhost,
    /// Any other address of this machine.
    ThisMachine,
    /// A link-local address, or that of a cloud's metadata service.
    Metadata,
    /// An address that is not routed on the internet, as in a company's network.
    Private,
    Public,
}

impl AddressClass {
    /// Classifies `address`. `interfaces` are the addresses of this machine's network interfaces.
    pub fn of(address: IpAddr, interfaces: &[IpAddr]) -> Self {
        let address = embedded_ipv4(address).map_or(address, IpAddr::V4);
        let class = match address {
            _ if METADATA_ADDRESSES.contains(&address) => Self::Metadata,
            IpAddr::V4(address) => Self::of_ipv4(address),
            IpAddr::V6(address) => Self::of_ipv6(address),
        };
        match class {
            Self::Private | Self::Public if interfaces.contains(&address) => Self::ThisMachine,
            other => other,
        }
    }

    pub fn is_on_this_machine(self) -> bool {
        matches!(self, Self::Localhost | Self::ThisMachine)
    }

    fn of_ipv4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [127, 0, 0, 1] | [0, 0, 0, 0] => Self::Localhost,
            [127 | 0, ..] => Self::ThisMachine,
            [169, 254, ..] => Self::Metadata,
            [10, ..] | [172, 16..=31, ..] | [192, 168, ..] => Self::Private,
            // Carriers and VPNs share the first range. The second is for multicast, or reserved.
            [100, 64..=127, ..] | [224..=255, ..] => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_ipv6(address: Ipv6Addr) -> Self {
        if address.is_loopback() || address.is_unspecified() {
            Self::Localhost
        } else if address.is_unicast_link_local() {
            Self::Metadata
        } else if matches!(address.segments()[0], 0x2000..=0x3fff) {
            Self::Public
        } else {
            Self::Private
        }
    }
}

/// Returns the IPv4 address to which an IPv6 address is translated, if it is of such a kind.
fn embedded_ipv4(address: IpAddr) -> Option<Ipv4Addr> {
    let IpAddr::V6(address) = address else {
        return None;
    };
    if address.is_loopback() {
        return None;
    }
    match address.segments() {
        // These are the mapped and compatible forms, NAT64 and 6to4.
        [0, 0, 0, 0, 0, 0xffff | 0, high, low]
        | [0x64, 0xff9b, 0 | 1, _, _, _, high, low]
        | [0x2002, high, low, ..] => Some(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::AddressClass::*;
    use super::*;

    #[test]
    fn an_address_has_its_class_in_every_spelling() {
        let interfaces = ["192.168.1.7", "2001:db8::7"].map(|text| text.parse().unwrap());
        for (expected, addresses) in [
            (Localhost, "127.0.0.1 0.0.0.0 ::1 :: ::ffff:127.0.0.1"),
            (ThisMachine, "127.0.0.2 0.1.2.3 192.168.1.7 2001:db8::7"),
            (ThisMachine, "::ffff:192.168.1.7 ::127.8.8.8"),
            (Metadata, "169.254.169.254 169.254.170.2 100.100.100.200"),
            (Metadata, "fe80::1 fd00:ec2::254 ::ffff:169.254.169.254"),
            (Metadata, "64:ff9b::a9fe:a9fe 2002:a9fe:a9fe::1"),
            (Private, "10.0.0.1 172.31.0.1 192.168.1.8 100.64.0.1"),
            (Private, "fd12::1 ff02::1 224.0.0.1 64:ff9b::10.0.0.1"),
            (Public, "203.0.113.9 172.32.0.1 100.128.0.1 2001:db8::8"),
            (Public, "64:ff9b::203.0.113.9 198.18.0.1"),
        ] {
            for address in addresses.split(' ') {
                let class = AddressClass::of(address.parse().unwrap(), &interfaces);
                assert_eq!(class, expected, "{address}");
            }
        }
    }
}
