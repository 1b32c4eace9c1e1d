//! The parts of Writ that only some runs use, which keeps a run cheap.

use std::collections::BTreeSet;

use super::world::World;
use super::{Plan, Sabotage};

/// A part of Writ that a run may use beside its template actions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Area {
    /// The provider is an MCP server.
    Tools,
    /// Calls go by their end users' connected accounts.
    Accounts,
    /// The actions are the Stripe adapter's.
    Refunds,
    /// Calls carry personal data.
    Privacy,
    /// Agents call through Writ's own MCP endpoint.
    McpClients,
    /// Receivers take the events.
    Webhooks,
    /// A second environment rolls out changes of many actions.
    Rollouts,
    /// A workload and people get tokens from an issuer.
    SignOn,
    /// One principal floods a hung host.
    Flood,
}

impl Area {
    /// Each area, with the chance that a run has it unless an earlier one rules it out.
    const ALL: [(Area, f64); 9] = [
        (Area::Refunds, 0.15),
        (Area::Accounts, 0.18),
        (Area::Tools, 0.4),
        (Area::Privacy, 0.45),
        (Area::McpClients, 0.16),
        (Area::Webhooks, 0.14),
        (Area::Rollouts, 0.3),
        (Area::SignOn, 0.12),
        (Area::Flood, 0.08),
    ];

    /// The areas of a run. One with a sabotage has only the area in which that can be caught.
    pub(super) fn draw(world: &World) -> BTreeSet<Area> {
        let Plan { area, sabotage, .. } = world.plan;
        if area.is_some() || sabotage.is_some() {
            return area.or(sabotage.and_then(Self::of)).into_iter().collect();
        }
        let mut areas = BTreeSet::new();
        for (area, chance) in Self::ALL {
            if world.chance(chance) && !areas.iter().any(|other: &Area| other.rules_out(area)) {
                areas.insert(area);
            }
        }
        areas
    }

    /// An action has one kind of provider, and a refund's input has no room for a call's number or data.
    fn rules_out(self, later: Area) -> bool {
        match self {
            Area::Refunds => {
                matches!(later, Area::Accounts | Area::Tools | Area::Privacy | Area::McpClients)
            }
            Area::Accounts => later == Area::Tools,
            _ => false,
        }
    }

    fn of(sabotage: Sabotage) -> Option<Area> {
        use Sabotage::*;
        match sabotage {
            Claim | Limit | Loan | Dispatch | Sweep | Pin | Redaction | Halt => None,
            Owner | Disconnect | Lease => Some(Area::Accounts),
            Facts | IdempotencyKey => Some(Area::Refunds),
            Mask | Erasure => Some(Area::Privacy),
            Repeat => Some(Area::McpClients),
            Outbox => Some(Area::Webhooks),
            Overlay => Some(Area::Rollouts),
            Code | Grant => Some(Area::SignOn),
            Shares => Some(Area::Flood),
        }
    }
}
