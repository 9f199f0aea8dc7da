//! Finds rules that would enforce nothing, or can never hold.
