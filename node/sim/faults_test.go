package sim

import (
	"testing"
	"time"

	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/node/pool"
)

// Each test here is a kind of fault that some BFT ledger has shipped.

func TestCommitsSoonAfterALongOutage(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.begin()
		end := s.crash(true, s.group("CD")...)
		tx := s.payVia("B")
		s.run(200 * T)
		s.False(s.settled(tx))
		end()
		s.commitsWithin(3*T, tx)
	})
}

func TestAHundredViewsFailInARow(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.begin()
		end := s.lose(prepares, s.nodes, s.nodes)
		tx := s.payVia("B")
		s.run(32 * T)
		early, _ := s.spending(64 * T)
		s.run(94 * 16 * T)
		s.GreaterOrEqual(s.view("A"), chain.View(100), "no view lasts longer than the cap")
		late, _ := s.spending(64 * T)
		s.InEpsilon(early, late, 0.1)
		s.auditMemory(s.node("A"))
		end()
		s.commitsWithin(T, tx)
	})
}

func TestACutOffValidatorReturnsToMakeTheQuorum(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.begin()
		s.load(T / 2)
		end := s.cut(s.group("D"), s.group("ABC"))
		s.run(50 * T)
		s.crash(true, s.node("A"))
		end()
		s.growsWithin(4*T, 2)
	})
}

func TestCommitsThroughOneHubAndThenThroughAllLinks(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		end := s.cut(s.group("BCD"), s.group("BCD"))
		s.begin()
		s.commitsWithin(T, s.payVia("C"))
		s.True(s.reached[relayedVote])

		// With a spoke as the primary, bodies too must come through the hub.
		s.endAfter(3*T/2, s.lose(prepares, s.group("A"), s.nodes))
		s.commitsWithin(2*T, s.payVia("D"))
		s.Equal("node1", s.primary().name)
		s.commitsWithin(T, s.payVia("C"))
		end()
		s.commitsWithin(T, s.payVia("D"))
	})
}

func TestCommitsAreLostForThreeViews(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.begin()
		end := s.lose(commits, s.nodes, s.nodes)
		tx := s.payVia("B")
		s.run(8 * T)
		s.Equal(chain.View(3), s.view("B"))
		prepared := *s.choices[slot{0, 2}]
		s.True(prepared.chosen && prepared.view == 0)
		end()
		s.commitsWithin(T, tx)
		s.Equal(prepared.digest, s.decided[1].Header.Proposal)
	})
}

func TestALockedBlockCommitsTwoDaysLater(t *testing.T) {
	for _, returning := range []string{"ABCD", "BCD"} {
		scenario(t, healthy(4), func(s stage) {
			s.begin()
			endLoss := s.lose(commits, s.nodes, s.nodes)
			tx := s.payVia("B")
			s.run(T / 2)
			end := s.crash(true, s.group(returning)...)
			if returning == "BCD" {
				s.crash(true, s.node("A"))
			}
			endLoss()
			s.run(48 * time.Hour)
			end()
			s.commitsWithin(3*T, tx)
			s.commitsWithin(3*T, s.payVia("B"))
		})
	}
}

func TestThePrimaryDiesWithAWindowOfTheLargestBlocks(t *testing.T) {
	seven := healthy(7)
	seven.chain.Limits.BlockBytes, seven.wire = chain.MaxBlockBytesCeiling, false
	playScenario(t, 0, seven, func(s stage) {
		s.begin()
		end := s.lose(commits, s.nodes, s.nodes)
		value := make([]byte, s.chain.Limits.ValueBytes)
		payload, err := accounts.Encode(accounts.Put([]byte("key"), value))
		s.NoError(err)
		var txs chain.Txs
		for range 4 * (chain.MaxBlockBytesCeiling/len(payload) - 1) {
			txs = append(txs, s.signNext(s.senders[0], chain.Draft{Kind: chain.ApplicationTx, Payload: payload}))
		}
		s.submit(s.node("C"), txs...)
		s.run(T / 2)
		s.NotNil(s.choices[slot{0, 5}], "the window is full")
		s.crash(false, s.node("A"))
		end()
		s.commitsWithin(T, txs[0])
		s.Equal(chain.View(1), s.decided[1].Certificate.View)
		s.Greater(s.decided[1].Proposal.Txs.Size(), chain.MaxBlockBytesCeiling-2*len(payload))
		s.commitsWithin(T, txs[len(txs)-1])

		s.chain.Limits.BlockBytes++
		s.ErrorContains(s.chain.Limits.Validate(), "blockBytes")
	})
}

func TestOneValidatorAsksForViewAMillion(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.conspire(&plot{tricks: []*trick{complainsAlways, liesOfItsHeight}}, s.node("D"))
		s.begin()
		s.load(T / 2)
		s.run(20 * T)
		s.Zero(s.view("A") + s.view("B") + s.view("C"))
	})
}

func TestCommitsReachOneValidatorAroundItsTimeout(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.begin()
		for round := range 30 {
			s.endAfter(T+time.Duration(round-15)*s.latency, s.lose(commits|blocks, s.nodes, s.group("D")))
			s.commitsWithin(T, s.payVia("D"))
			s.until(8*T, "D has caught up", func() bool { return s.node("D").reported == s.top() })
			s.run(T / 4)
		}
		s.NotEmpty(s.node("D").receipts)
		s.votesAgain("D", "C")
	})
}

func TestAValidatorIsFrozenForAMinuteUnderLoad(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.begin()
		s.load(T / 20)
		end := s.freeze(s.node("D"))
		s.run(time.Minute)
		s.Greater(s.top(), chain.Height(300))
		end()
		s.until(3*T, "D has caught up", func() bool { return s.node("D").reported == s.top() })
		for _, n := range s.nodes {
			s.auditMemory(n)
		}
		s.votesAgain("D", "B")
	})
}

func TestAWipedValidatorRejoinsUnaided(t *testing.T) {
	for _, name := range []string{"A", "D"} {
		scenario(t, healthy(4), func(s stage) {
			s.begin()
			for range 2 { // the second REJOIN is at first too soon
				s.wipe(s.node(name))
				s.True(s.node(name).amnesiac)
				s.until(12*T, "it has rejoined", func() bool { return !s.node(name).amnesiac })
			}
			s.votesAgain(name, "C")
		})
	}
}

func TestAValidatorRestoredFromABackupVotesOnlyInANewEpoch(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.begin()
		d := s.node("D")
		backup := d.disk.Clone()
		s.load(T / 10)
		s.run(2 * T)
		s.restore(d, backup)
		last := d.lock
		s.until(4*T, "D has rejoined", func() bool { return !d.amnesiac })
		s.Equal(last, d.lock)
		s.votesAgain("D", "C")
		s.Equal(chain.Epoch(1), d.lock.Epoch)
	})
}

func TestAOneValidatorChainRestarts(t *testing.T) {
	scenario(t, healthy(1), func(s stage) {
		s.begin()
		s.crash(true, s.nodes...)()
		s.commitsWithin(T/10, s.payVia("A"))
	})
}

func TestFiftyRollingRestartsUnderLoad(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.begin()
		s.load(T / 20)
		for i := range 50 {
			n := s.nodes[i%4]
			end := s.crash(i%3 == 0, n)
			s.run(s.upTo(T))
			end()
			if i%5 == 0 { // again, in the midst of catching up
				s.run(s.upTo(8 * s.latency))
				s.crash(true, n)()
			}
			s.growsWithin(8*T, 1)
		}
	})
}

func TestAllLosePowerAtAnyMoment(t *testing.T) {
	flushing := healthy(4)
	flushing.flushBlocks = 3
	scenario(t, flushing, func(s stage) {
		s.begin()
		s.load(2 * s.latency)
		for range 30 {
			s.growsWithin(4*T, 1)
			s.run(s.upTo(5 * s.latency))
			s.crash(true, s.nodes...)() // each start checks its height and its receipts
		}
		s.True(s.reached[restartWithLock])
	})
}

func TestADiskFailsAndIsMended(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.begin()
		s.node("D").failDisk()
		s.commitsWithin(T/4, s.payVia("A"))
		s.False(s.node("D").running())
		s.True(s.logged(errDisk.Error()))
		s.run(T)
		s.votesAgain("D", "C")
	})
}

func TestOneTransactionSentEverywhereAndAgain(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.begin()
		tx := s.pay(s.senders[1])
		for _, between := range []func(){func() {}, func() { s.load(T / 50); s.run(3 * T) }, func() { s.crash(true, s.nodes...)() }} {
			between()
			for _, n := range s.nodes {
				s.submit(n, tx)
			}
			s.run(T)
			for _, n := range s.nodes {
				view := n.ledger.View()
				receipt, err := view.Receipt(tx.Hash())
				view.Release()
				s.NoError(err)
				s.Equal(chain.Height(2), receipt.Height)
			}
		}
	})
}

func TestATransactionSentToACutOffValidator(t *testing.T) {
	for _, cutOff := range []func(s stage) func(){
		func(s stage) func() { return s.cut(s.group("D"), s.group("ABC")) },
		func(s stage) func() { return s.mute(s.group("D"), s.group("ABC")) },
	} {
		scenario(t, healthy(4), func(s stage) {
			s.begin()
			end := cutOff(s)
			tx := s.payVia("D")
			s.run(10 * T)
			s.False(s.settled(tx))
			end()
			s.commitsWithin(T, tx)
		})
	}
}

func TestSeveralTimesTheCapacityForAMinute(t *testing.T) {
	small := healthy(4)
	small.latency, small.wire = 50*time.Millisecond, false
	small.chain.Limits.BlockTxs, small.pool.Clients.Txs, small.pool.Peers.Txs = 4, 16, 64
	scenario(t, small, func(s stage) {
		s.begin()
		offered, refused := 0, 0
		var rates []chain.Height
		for range 3 {
			before := s.top()
			for range 20 * 10 {
				for i, n := range s.nodes { // each client offers its next eight, ten times a second
					payer := s.senders[i]
					s.payMany(payer, 32-len(s.unsettled(payer)))
					skip := n.replica.Pool().PendingNonce(payer.key.Public()) - payer.unsettled[0].Nonce()
					call := pool.NewSubmission(append(chain.Txs{}, payer.unsettled[min(skip, 24):][:8]...), false)
					n.input(&event{life: n.life, do: func() { n.replica.Submit(n.clock(), call) }})
					for _, outcome := range call.Outcomes {
						if offered++; outcome.Verdict == pool.Busy {
							refused++
						}
					}
				}
				s.run(time.Second / 10)
			}
			rates = append(rates, s.top()-before)
		}
		s.Greater(refused, offered*2/3)
		s.Greater(rates[0], chain.Height(100))
		s.InEpsilon(int(rates[0]), int(rates[2]), 0.1)
		s.Zero(s.view("A"))
	})
}

// pass has a change passed, with a view change just before it commits.
func (s stage) pass(change gov.Change, what state) {
	s.move(change, what)
	s.NotNil(s.motion)
	s.endAfter(T/4, s.crash(false, s.primary()))
	s.until(20*T, "the change has passed", func() bool { return s.motion == nil })
	s.run(T)
	s.growsWithin(4*T, 2)
}

func TestFourFiveSixFiveFourValidatorsUnderLoad(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.begin()
		s.load(T / 5)
		for _, id := range s.Members[4:6] { // each new node verifies the chain from genesis
			s.pass(gov.AddMember(id.Member), memberAdded)
			s.pass(gov.SetPower(id.Name, 1), promoted)
		}
		s.Equal(6, s.committee.Size())

		end := s.cut(s.group("ABC"), s.group("DEF"))
		s.run(T / 10)
		_, blocks := s.spending(10 * T)
		s.Zero(blocks)
		end()
		s.growsWithin(4*T, 2)

		s.pass(gov.RemoveMember(s.primary().name), memberRemoved)
		s.pass(gov.RemoveMember(s.committee.Validators[0].Name), memberRemoved)
		s.Equal(4, s.committee.Size())
	})
}

func TestThePrimarysClockIsOff(t *testing.T) {
	for skew, replaced := range map[time.Duration]bool{10 * time.Second: false, time.Hour: true, -time.Hour: true} {
		scenario(t, healthy(4), func(s stage) {
			s.begin()
			s.skewClock(s.node("A"), skew)
			s.load(T / 5)
			s.growsWithin(2*T, 3)
			s.run(2 * T)
			s.Equal(replaced, s.view("B") > 0)
			s.True(s.logged(`clock is skewed against this node's" peer=node0`))
		})
	}
}

func TestTwinsAcrossChangingPartitions(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.conspire(&plot{tricks: []*trick{twins}}, s.node("A"))
		s.startAll()
		s.load(T / 5)
		for range 20 {
			end := s.cut(split(s.dice, s.nodes))
			s.run(T)
			end()
			s.run(T)
		}
		// Whenever two conflicting votes of A meet at an honest node, all learn of it.
		s.heal()
		for _, digest := range []byte{1, 2} {
			b := s.node("B")
			vote := s.node("A").traitor.vote(chain.Statement{Kind: chain.Commit, View: s.view("B"), Height: b.height() + 9, Digest: [32]byte{digest}})
			s.node("A").traitor.say(b, 0, engineMessage(&message.Vote{Vote: vote}))
		}
		s.run(T)
		for _, n := range s.group("BCD") {
			view := n.ledger.View()
			s.NotEmpty(view.Evidence())
			view.Release()
		}
	})
}

func TestRepeatedAndShiftedVotesMakeNoQuorum(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.conspire(&plot{tricks: []*trick{spoilsVotes, replaysVotes}}, s.node("D"))
		s.begin()
		s.load(T / 10)
		s.growsWithin(10*T, 40)
		s.True(s.reached[badShare])

		s.crash(true, s.group("BC")...) // however often D votes, A and D are two
		s.run(T / 10)
		_, blocks := s.spending(10 * T)
		s.Zero(blocks)
	})
}

// The others hold the body, but would drop it on jumping to the state after it.
func TestATraitorCannotLeadTheOthersPastABlockThatOnlyItHas(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.conspire(&plot{tricks: []*trick{{send: func(t *traitor, f *frame) {
			t.plot.camps = 0b0110 // D gets no pre-prepare, so only A has three commits
			claimsToPrune.send(t, f)
		}}}}, s.node("A"))
		s.startAll()
		s.commitsWithin(T, s.payVia("A"))
		s.run(4 * T)
		for _, n := range s.group("BCD") {
			view := n.ledger.View()
			_, err := view.Block(1)
			view.Release()
			s.NoError(err)
		}
	})
}

func TestATraitorThatServesSlowlyCannotHoldANodeBack(t *testing.T) {
	for _, gap := range []chain.Height{0, 16} { // by blocks, or by a snapshot and its history
		behind := healthy(4)
		behind.snapshotGap = gap
		scenario(t, behind, func(s stage) {
			s.conspire(&plot{tricks: []*trick{drips}}, s.node("A"))
			s.begin()
			end := s.crash(false, s.node("D"))
			s.load(T / 50)
			s.growsWithin(8*T, 150)
			s.endAfter(T/2, s.cut(s.group("D"), s.group("BC"))) // so that it asks A first
			end()
			s.run(4 * T)
			_, _, lacksHistory := s.node("D").ledger.Gap()
			s.False(lacksHistory)
			s.InDelta(int(s.top()), int(s.node("D").reported), 2)
		})
	}
}

func TestAFrozenNodeLearnsOfItsLinksInOrder(t *testing.T) {
	scenario(t, healthy(4), func(s stage) {
		s.begin()
		thaw := s.freeze(s.node("D"))
		mend := s.cut(s.group("D"), s.group("ABC"))
		s.run(T / 4)
		mend()
		thaw()
		s.run(T / 4)
		s.Len(s.node("D").replica.Status().Peers, 3)
	})
}
