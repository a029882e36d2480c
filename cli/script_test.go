package cli

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// notes is a custom application that keeps the last payload.
type notes struct{ accounts.Application }

func (notes) Name() string                     { return "notes" }
func (notes) Check([]byte, chain.Limits) error { return nil }

func (notes) Execute(store app.Store, call *app.Call) chain.Result {
	store.Set([]byte("last"), call.Payload)
	return chain.Result{Events: []chain.Event{{Name: "noted", Data: call.Payload}}}
}

func (notes) Query(state app.Reader, path string, _ []byte) ([]byte, error) {
	value, _ := state.Get([]byte(path))
	return value, nil
}

// forgetful has the name of notes, and other rules.
type forgetful struct{ notes }

func (forgetful) Execute(app.Store, *app.Call) chain.Result { return chain.Result{} }

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"tagma":     func() { Main(accounts.New()) },
		"notes":     func() { Main(notes{}) },
		"forgetful": func() { Main(forgetful{}) },
	})
}

// TestScripts runs testdata/*.txtar. Each script has free ports from $PORT: $RPC0 to
// $RPC3 are the URLs that --base-port $PORT gives, $PORT0 to $PORT3 the ports for
// peers, and $TAGMA_RPC is $RPC0.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			base, err := procnet.FreePorts(40)
			env.Setenv("PORT", strconv.Itoa(base))
			for i := range 4 {
				env.Setenv(fmt.Sprint("PORT", i), strconv.Itoa(base+10*i))
				env.Setenv(fmt.Sprint("RPC", i), "http://"+procnet.Loopback(base+10*i+1))
			}
			env.Setenv("TAGMA_RPC", env.Getenv("RPC0"))
			env.Setenv("TAGMA_TIMEOUT", "2m")
			env.Values[processesKey{}] = map[string]*procnet.Process{}
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"start": start, "await": await, "stop": stop, "finish": finish,
			"refused": refused, "capture": capture, "substitute": substitute, "occupy": occupy, "post": post, "certificate": certificate,
		},
	})
}

type processesKey struct{}

func processes(ts *testscript.TestScript) map[string]*procnet.Process {
	return ts.Value(processesKey{}).(map[string]*procnet.Process)
}

// start NAME PROGRAM ARGS... runs a program in the background, with its output in NAME.log.
func start(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command(args[1], args[2:]...)
	cmd.Dir, cmd.Env = ts.MkAbs("."), []string{"TAGMA_RPC=" + ts.Getenv("TAGMA_RPC"), "PATH=" + ts.Getenv("PATH")}
	ts.Check(os.RemoveAll(ts.MkAbs(args[0] + ".log")))
	process, err := procnet.StartProcess(cmd, ts.MkAbs(args[0]+".log"))
	ts.Check(err)
	ts.Defer(process.Kill)
	processes(ts)[args[0]] = process
}

// await NAME PATTERN waits until NAME.log matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	process, pattern := processes(ts)[args[0]], regexp.MustCompile(args[1])
	ts.Check(process.Await(ctx, func() error {
		if !pattern.MatchString(process.Log()) {
			return fmt.Errorf("no match for %q", pattern)
		}
		return nil
	}))
}

// stop NAME sends SIGTERM, and wants a clean exit.
func stop(ts *testscript.TestScript, _ bool, args []string) { ts.Check(processes(ts)[args[0]].Stop()) }

// finish NAME waits for a clean exit.
func finish(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(processes(ts)[args[0]].Wait())
}

// refused PATTERN ARGS... wants tagma to fail with one line that matches.
func refused(ts *testscript.TestScript, _ bool, args []string) {
	if ts.Exec("tagma", args[1:]...) == nil {
		ts.Fatalf("the command succeeded")
	}
	if text := ts.ReadFile("stderr"); strings.Count(text, "\n") != 1 || !regexp.MustCompile(args[0]).MatchString(text) {
		ts.Fatalf("standard error is not one line that matches %q", args[0])
	}
}

// capture VARIABLE FILE PATTERN sets a variable to the pattern's first group in a file, or in stdout.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[2]).FindStringSubmatch(ts.ReadFile(args[1]))
	if match == nil {
		ts.Fatalf("no match for %q", args[2])
	}
	ts.Setenv(args[0], match[1])
}

// substitute FROM TO [PATTERN NEW] copies a file with a pattern replaced, or else with its variables expanded.
func substitute(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	changed := os.Expand(text, ts.Getenv)
	if len(args) > 2 {
		changed = regexp.MustCompile(args[2]).ReplaceAllString(text, args[3])
	}
	if changed == text {
		ts.Fatalf("nothing changed")
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(changed), 0o600))
}

// occupy PORT listens on a port until the script ends.
func occupy(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+args[0])
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
}

// post URL BODY prints a node's answer.
func post(ts *testscript.TestScript, _ bool, args []string) {
	response, err := http.Post(args[0], "application/json", strings.NewReader(args[1]))
	ts.Check(err)
	defer response.Body.Close()
	_, err = io.Copy(ts.Stdout(), response.Body)
	ts.Check(err)
}

// certificate writes cert.pem and key.pem for 127.0.0.1 into a folder.
func certificate(ts *testscript.TestScript, _ bool, args []string) {
	public, private, err := ed25519.GenerateKey(nil)
	ts.Check(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	ts.Check(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	ts.Check(err)
	for name, block := range map[string]*pem.Block{"/cert.pem": {Type: "CERTIFICATE", Bytes: cert}, "/key.pem": {Type: "PRIVATE KEY", Bytes: key}} {
		ts.Check(os.WriteFile(ts.MkAbs(args[0]+name), pem.EncodeToMemory(block), 0o600))
	}
}
