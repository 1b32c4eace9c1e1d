//! The moves between a call's states. Each refuses a state that it does not start from.

use jiff::Timestamp;

use super::{
    Attempt, EvidenceKind, Invocation, RejectionReason, Resolution, ResolvedAs, State, Status,
    TIME_TO_SEND,
};
use crate::approval::Vote;
use crate::backend::Verdict;
use crate::limit::Hold;

/// A move that the call's state does not allow. The call is left as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a call that is {from} cannot be {to}")]
pub struct IllegalTransition {
    from: Status,
    to: &'static str,
}

type Moved<T = ()> = Result<T, IllegalTransition>;

impl Invocation {
    /// Has a new call wait for votes until `expires_at`.
    pub fn park(&mut self, expires_at: Timestamp) -> Moved {
        self.check(self.state == State::Admitted, "made to wait for approval")?;
        (self.state, self.parked) = (State::Parked { expires_at }, true);
        Ok(())
    }

    /// Has a new call that needs no votes wait for a worker, until `expires_at`.
    pub fn queue(&mut self, at: Timestamp, expires_at: Timestamp) -> Moved {
        self.check(self.state == State::Admitted, "queued")?;
        self.state = State::Approved { at, expires_at };
        Ok(())
    }

    /// Puts off the dispatch of an approved call, though never past its end.
    pub fn postpone(&mut self, until: Timestamp) -> Moved {
        let State::Approved { expires_at, .. } = self.state else {
            return Err(self.illegal("postponed"));
        };
        self.state = State::Approved { at: until.min(expires_at), expires_at };
        Ok(())
    }

    /// Takes a waiting call back to waiting for votes.
    pub fn park_again(&mut self) -> Moved {
        let expires_at =
            self.approval_end().ok_or(self.illegal("made to wait for approval again"))?;
        self.state = State::Parked { expires_at };
        self.approvers.clear();
        Ok(())
    }

    /// Lets a parked call be dispatched.
    pub fn approve(&mut self, approvers: Vec<String>, at: Timestamp) -> Moved {
        let State::Parked { expires_at } = self.state else { return Err(self.illegal("approved")) };
        (self.state, self.approvers) = (State::Approved { at, expires_at }, approvers);
        Ok(())
    }

    /// Ends a parked call on a person's vote.
    pub fn deny(&mut self, vote: &Vote) -> Moved {
        self.check(matches!(self.state, State::Parked { .. }), "denied")?;
        let note = vote.note.as_ref().map_or(".".to_owned(), |note| format!(": {note}"));
        let error = format!("Denied by {}{note}", vote.principal);
        self.conclude(State::Denied { by_policy: false, error }, vote.at);
        Ok(())
    }

    /// Ends a new call on its own policy decision.
    pub fn deny_by_policy(&mut self, now: Timestamp) -> Moved {
        self.check(self.state == State::Admitted, "denied")?;
        self.conclude(State::Denied { by_policy: true, error: self.decision.denial() }, now);
        Ok(())
    }

    /// Ends a waiting call, as of the end of its approval.
    pub fn expire(&mut self) -> Moved {
        let end = self.approval_end().ok_or(self.illegal("expired"))?;
        let error =
            || "The call was not sent: it waited for longer than approvalTtlSeconds.".into();
        self.conclude(
            if self.parked { State::Expired } else { State::Failed { error: error() } },
            end,
        );
        Ok(())
    }

    /// Ends a call that a rule does not let through. Only the loss of its caller's authority ends
    /// one that is still parked.
    pub fn refuse(&mut self, reason: RejectionReason, error: String, now: Timestamp) -> Moved {
        let is_cancelled =
            reason == RejectionReason::AuthorityRevoked && self.approval_end().is_some();
        self.check(self.is_ready() || is_cancelled, "refused")?;
        self.conclude(State::Refused { reason, error }, now);
        Ok(())
    }

    /// Ends a call that could not be brought as far as its claim.
    pub fn fail_unsent(&mut self, error: String, now: Timestamp) -> Moved {
        self.check(self.is_ready(), "failed unsent")?;
        self.conclude(State::Failed { error }, now);
        Ok(())
    }

    /// Makes a waiting call of a copied store unknown, with the holds that it has if it was sent.
    pub fn presume_sent(&mut self, holds: Vec<Hold>, now: Timestamp) -> Moved {
        self.check(self.approval_end().is_some(), "presumed sent")?;
        let error = "This call was waiting when Writ's data was backed up or copied, and it may have been sent since.";
        self.holds = holds;
        self.conclude(State::Unknown { error: error.to_owned() }, now);
        Ok(())
    }

    /// Starts an attempt with further holds, and gives the time before which it must leave. Only an
    /// unknown call that was sent before can be claimed again.
    pub fn claim(&mut self, holds: Vec<Hold>, now: Timestamp) -> Moved<Timestamp> {
        let is_replay = matches!(self.state, State::Unknown { .. }) && self.was_attempted();
        self.check(self.is_ready() || is_replay, "claimed")?;
        let send_by = now + TIME_TO_SEND;
        (self.state, self.completed_at, self.receipt) = (State::Sending { send_by }, None, None);
        self.holds.extend(holds);
        self.attempts.push(Attempt { started_at: now, duration_ms: None, response_status: None });
        Ok(send_by)
    }

    /// Records what became of the present attempt. A late answer still settles a call whose sender
    /// was given up on, but never overrules a person or a read-back.
    pub fn settle(
        &mut self,
        verdict: Verdict,
        response_status: Option<u16>,
        now: Timestamp,
    ) -> Moved {
        let unclaimed = self.illegal("settled");
        let attempt = self.attempts.last_mut().ok_or(unclaimed)?;
        attempt.duration_ms =
            Some(now.duration_since(attempt.started_at).as_millis().max(0) as u64);
        attempt.response_status = response_status;
        let was_sent = response_status.is_some() || !matches!(verdict, Verdict::Failed(_));
        let (state, detail) = match verdict {
            Verdict::Succeeded => {
                (State::Succeeded { confirmed: false }, "The provider accepted it.".to_owned())
            }
            // That a replay failed says nothing of the first try.
            Verdict::Failed(error) if self.attempts.len() > 1 => {
                (State::Unknown { error: error.clone() }, error)
            }
            Verdict::Unknown(error) if !self.is_harmless_to_repeat() => {
                (State::Unknown { error: error.clone() }, error)
            }
            Verdict::Failed(error) | Verdict::Unknown(error) => {
                (State::Failed { error: error.clone() }, error)
            }
        };
        if was_sent && matches!(state, State::Failed { .. }) {
            self.keep_what_sending_spent();
        }
        self.add_evidence(EvidenceKind::Response, detail, None, now);
        if matches!(self.state, State::Sending { .. } | State::Unknown { .. }) {
            self.conclude(state, now);
        }
        Ok(())
    }

    /// Settles an unknown call on a person's word.
    pub fn resolve(&mut self, resolution: &Resolution, by: &str, now: Timestamp) -> Moved {
        self.check(matches!(self.state, State::Unknown { .. }), "resolved")?;
        let mut detail = resolution.evidence.clone();
        if let Some(reference) = &resolution.external_reference {
            detail = format!("{detail} (reference: {reference})");
        }
        let state = match resolution.outcome {
            ResolvedAs::Succeeded => State::Succeeded { confirmed: false },
            ResolvedAs::Failed => {
                State::Failed { error: format!("Resolved as failed by {by}: {detail}") }
            }
        };
        self.add_evidence(EvidenceKind::Manual, detail, Some(by), now);
        self.conclude(state, now);
        self.stop_reading_back();
        Ok(())
    }

    /// Gives the call an outcome. The receipt of the one before it no longer holds.
    pub(super) fn conclude(&mut self, state: State, now: Timestamp) {
        (self.state, self.completed_at, self.receipt) = (state, Some(now), None);
    }

    /// Empties the holds that a request uses up even if it fails, so that they are not given back.
    pub(super) fn keep_what_sending_spent(&mut self) {
        self.holds.iter_mut().filter(|hold| hold.spent_by_sending).for_each(|hold| hold.amount = 0);
    }

    /// Whether its claim is the next thing that it needs.
    fn is_ready(&self) -> bool {
        matches!(self.state, State::Admitted | State::Approved { .. })
    }

    fn check(&self, is_allowed: bool, to: &'static str) -> Moved {
        if is_allowed { Ok(()) } else { Err(self.illegal(to)) }
    }

    fn illegal(&self, to: &'static str) -> IllegalTransition {
        IllegalTransition { from: self.state.status(), to }
    }
}
