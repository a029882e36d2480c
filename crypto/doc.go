// Package crypto holds Tagma's primitives: SHA-256 and RFC 6962 trees, Ed25519
// checked in batches, BLS12-381 with aggregation, and key files. It imports no
// other Tagma package.
package crypto
