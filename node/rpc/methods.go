package rpc

// methods is the whole interface, in the order of the OpenRPC document.
func methods() []*method {
	return []*method{
		reading("tagma_status", "The node's chain, height and part in consensus.", (*Server).status),
		sending(define("tagma_sendTransaction", "Sends a signed transaction. Sending the same bytes again is always safe.", (*Server).sendTransaction)),
		sending(define("tagma_sendTransactions", "Sends up to 10,000 transactions, and gives a receipt or an error for each.", (*Server).sendTransactions)),
		define("tagma_getTransaction", "A transaction's receipt, with the transaction decoded.", (*Server).getTransaction),
		heavy(reading("tagma_listTransactions", "What an address sent or received.", (*Server).listTransactions)),
		define("tagma_getAccount", "An account's balance and nonce.", (*Server).getAccount),
		reading("tagma_getRecord", "A record's value and version.", (*Server).getRecord),
		heavy(reading("tagma_listRecords", "An owner's records, in the order of their keys.", (*Server).listRecords)),
		heavy(reading("tagma_query", "What the application answers from committed state.", (*Server).query)),
		heavy(reading("tagma_getBlock", "A block's header, certificate and transaction hashes.", (*Server).getBlock)),
		heavy(reading("tagma_listBlocks", "Headers with their signers, newest first.", (*Server).listBlocks)),
		reading("tagma_getMembers", "The members that made a block or, without a height, those that make the next.", (*Server).getMembers),
		heavy(reading("tagma_listProposals", "Every open governance proposal and the last hundred, newest first.", (*Server).listProposals)),
		reading("tagma_getProposal", "One governance proposal, however old.", (*Server).getProposal),
		heavy(reading("tagma_listEvidence", "Proofs that members signed conflicting votes, oldest first.", (*Server).listEvidence)),
		reading("tagma_getDiagnostics", "The status with the node's links, clock and disk.", (*Server).getDiagnostics),
		heavy(define("tagma_getGenesis", "The genesis file.", (*Server).getGenesis)),
		heavy(reading("tagma_getRawBlocks", "Blocks in their signed, binary form, from a height upwards.", (*Server).getRawBlocks)),
		heavy(reading("tagma_getHandovers", "The last header of each epoch with the next member list, in binary form.", (*Server).getHandovers)),
		define("tagma_subscribe", "Starts a stream of tagma_subscription notifications, and gives its id. WebSocket only.", (*Server).subscribe),
		define("tagma_unsubscribe", "Ends a subscription, and says whether there was one. WebSocket only.", (*Server).unsubscribe),
		define("rpc.discover", "This document.", (*Server).discover),
	}
}
