// Package generals holds the two algorithms of Lamport, Shostak and Pease, "The
// Byzantine Generals Problem" (1982): OM(m), with oral messages, and SM(m), with
// signed ones. A General is a pure state machine: it is given bytes and the time
// since its run began, and returns bytes to send.
//
// It imports crypto and internal/codec, and no clock, socket or disk.
package generals
