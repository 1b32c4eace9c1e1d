//! Which faults a run has, and how often.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Crash,
    Freeze,
    ClockSkew,
    /// Commits whose items overlap in time cancel, as DynamoDB's transactions do.
    Conflict,
    Throttle,
    /// The store stops answering for some seconds.
    Outage,
    /// A commit is applied, but its caller is not told.
    CommitUnanswered,
    /// A commit is applied after its caller has given up on it.
    CommitLate,
    CommitLost,
    IndexLag,
    MessageLost,
    MessageLate,
    MessageDoubled,
    VaultDown,
    ProviderUnreachable,
    ProviderRejects,
    ProviderErrs,
    ProviderStalls,
    ProviderHangsUp,
    /// An MCP server loses its sessions.
    ServerRestarts,
}

impl Fault {
    /// Each fault, with the highest chance that it strikes at one opportunity.
    pub const ALL: [(Fault, f64); 20] = [
        (Fault::Crash, 0.02),
        (Fault::Freeze, 0.01),
        (Fault::ClockSkew, 1.0),
        (Fault::Conflict, 1.0),
        (Fault::Throttle, 0.2),
        (Fault::Outage, 0.01),
        (Fault::CommitUnanswered, 0.4),
        (Fault::CommitLate, 0.2),
        (Fault::CommitLost, 0.2),
        (Fault::IndexLag, 1.0),
        (Fault::MessageLost, 1.0),
        (Fault::MessageLate, 0.5),
        (Fault::MessageDoubled, 1.0),
        (Fault::VaultDown, 0.3),
        (Fault::ProviderUnreachable, 0.2),
        (Fault::ProviderRejects, 0.3),
        (Fault::ProviderErrs, 0.2),
        (Fault::ProviderStalls, 0.2),
        (Fault::ProviderHangsUp, 0.3),
        (Fault::ServerRestarts, 0.3),
    ];

    /// What can keep a server's answer to a request from its sender.
    pub(super) const MISHAPS: [Fault; 4] = [
        Fault::ProviderRejects,
        Fault::ProviderErrs,
        Fault::ProviderStalls,
        Fault::ProviderHangsUp,
    ];

    /// Whether it can keep a process from storing what it knows.
    pub(super) fn hinders_storing(self) -> bool {
        use Fault::*;
        matches!(
            self,
            Crash
                | Freeze
                | Conflict
                | Throttle
                | Outage
                | CommitUnanswered
                | CommitLate
                | CommitLost
                | VaultDown
        )
    }
}

pub struct FaultProfile {
    /// A fault whose chance is not above zero is left out.
    pub chances: Vec<(Fault, f64)>,
    /// The least and most milliseconds that a commit takes.
    pub commit_millis: (u64, u64),
}

impl FaultProfile {
    /// Half of the faults are left out of each run: with all of them at once, few calls would get
    /// far enough to meet the later ones.
    pub fn draw(random: &mut Xoshiro256PlusPlus) -> Self {
        let chances = Fault::ALL.map(|(fault, most)| (fault, random.random_range(-most..most)));
        Self { chances: chances.into(), commit_millis: (1, 20) }
    }

    pub fn chance(&self, fault: Fault) -> f64 {
        self.chances.iter().find(|(own, _)| *own == fault).map_or(0.0, |(_, chance)| *chance)
    }
}
