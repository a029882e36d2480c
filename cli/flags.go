package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/internal/textfile"
)

const variableAnnotation = "variable"

// fromEnv lets an environment variable stand in for a flag of cmd.
func fromEnv(cmd *cobra.Command, name, variable string) {
	flag := cmd.Flags().Lookup(name)
	flag.Usage += " [$" + variable + "]"
	cobra.CheckErr(cmd.Flags().SetAnnotation(name, variableAnnotation, []string{variable}))
}

// readEnv sets the flags that were not given from their variables.
func readEnv(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[variableAnnotation] {
			if text := os.Getenv(variable); text != "" && !flag.Changed && err == nil {
				if err = cmd.Flags().Set(flag.Name, text); err != nil {
					err = fmt.Errorf("%s: %w", variable, err)
				}
			}
		}
	})
	return err
}

// homeFlag gives cmd the flag --home.
func homeFlag(cmd *cobra.Command) *string {
	user, _ := os.UserHomeDir()
	dir := cmd.Flags().String("home", filepath.Join(user, ".tagma"), "the node's `folder`")
	fromEnv(cmd, "home", "TAGMA_HOME")
	cobra.CheckErr(cmd.MarkFlagDirname("home"))
	return dir
}

// remote is the node that a command talks to.
type remote struct {
	urls      []string
	token, ca string
	timeout   time.Duration
	verifier  *client.Verifier // nil unless answers are to be proved
}

// remoteFlags gives cmd the flags --rpc, --token, --ca and --timeout.
func remoteFlags(cmd *cobra.Command) *remote {
	r, flags := new(remote), cmd.Flags()
	flags.StringSliceVar(&r.urls, "rpc", []string{"http://127.0.0.1:7101"}, "the node's `URL`; more, after commas, take over if it fails")
	flags.StringVar(&r.token, "token", "", "the bearer `token` that the node asks for")
	flags.StringVar(&r.ca, "ca", "", "PEM `file` of the certificates to trust for https, in place of the system's")
	flags.DurationVar(&r.timeout, "timeout", 30*time.Second, "how long to wait for an answer or a receipt")
	fromEnv(cmd, "rpc", "TAGMA_RPC")
	fromEnv(cmd, "token", "TAGMA_TOKEN")
	fromEnv(cmd, "ca", "TAGMA_CA")
	fromEnv(cmd, "timeout", "TAGMA_TIMEOUT")
	return r
}

// options are those of a client of r.urls[0] that falls back on the other URLs.
func (r *remote) options() (client.Options, error) {
	if len(r.urls) == 0 {
		return client.Options{}, errors.New("--rpc names no node")
	}
	options := client.Options{Fallbacks: r.urls[1:], Token: r.token, Verifier: r.verifier}
	if r.ca != "" {
		text, err := textfile.Read(r.ca)
		if err != nil {
			return options, fmt.Errorf("--ca: %w", err)
		}
		options.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !options.TLS.RootCAs.AppendCertsFromPEM(text) {
			return options, fmt.Errorf("--ca: %s holds no PEM certificate", r.ca)
		}
	}
	return options, nil
}

func (r *remote) client() (*client.Client, error) {
	options, err := r.options()
	if err != nil {
		return nil, err
	}
	return client.New(r.urls[0], options)
}

// call runs use with a client, and a context that ends after --timeout.
func (r *remote) call(cmd *cobra.Command, use func(context.Context, *client.Client) error) error {
	return r.stream(cmd, func(ctx context.Context, c *client.Client) error {
		ctx, cancel := context.WithTimeout(ctx, r.timeout)
		defer cancel()
		return use(ctx, c)
	})
}

// stream is call for a job of any length.
func (r *remote) stream(cmd *cobra.Command, use func(context.Context, *client.Client) error) error {
	c, err := r.client()
	if err != nil {
		return err
	}
	defer c.Close()
	return use(cmd.Context(), c)
}
