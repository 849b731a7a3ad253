//! The names that a site gives its switches, ports and hosts.

use serde::{Deserialize, Serialize};

use crate::{RouterId, TerminalId};

/// Each list has the names by number, and is empty where the run's tables have numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Names {
    /// The routers.
    pub routers: Vec<String>,
    /// By router, its ports.
    pub ports: Vec<Vec<String>>,
    /// The terminals.
    pub terminals: Vec<String>,
}

impl Names {
    /// Whether nothing has a name.
    pub fn is_empty(&self) -> bool {
        self.routers.is_empty() && self.ports.is_empty() && self.terminals.is_empty()
    }

    /// A router's name, or else its number.
    pub fn router(&self, router: RouterId) -> String {
        name_or_number(&self.routers, router.0)
    }

    /// A port's name, or else its number.
    pub fn port(&self, router: RouterId, port: u32) -> String {
        name_or_number(self.ports_of(router), port)
    }

    /// The names of a router's ports, by number.
    pub fn ports_of(&self, router: RouterId) -> &[String] {
        self.ports.get(router.index()).map_or(&[], Vec::as_slice)
    }

    /// As in "router leaf-a port Eth1/49".
    pub fn router_and_port(&self, router: RouterId, port: u32) -> String {
        format!("router {} port {}", self.router(router), self.port(router, port))
    }

    /// A terminal's name, or else its number.
    pub fn terminal(&self, terminal: TerminalId) -> String {
        name_or_number(&self.terminals, terminal.0)
    }
}

fn name_or_number(names: &[String], number: u32) -> String {
    names.get(number as usize).cloned().unwrap_or_else(|| number.to_string())
}
