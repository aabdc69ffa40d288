"""Who decided what, and the evidence: alerts, calibrations in force, the audit trail and daily care."""
