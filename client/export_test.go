package client

// DecodeOutcomes decodes the response to a batch of n transactions.
func DecodeOutcomes(response []byte, n int) ([]Outcome, error) {
	out := make(outcomes, n)
	_, err := decodeResponse(response, &out)
	return out, err
}
