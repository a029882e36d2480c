package crypto

// BLSSignatureSize is the length of a compressed BLS signature.
const BLSSignatureSize = 96
