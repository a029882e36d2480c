package deploy

import (
	"bytes"
	_ "embed" // for composeText
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"text/template"

	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// ComposeFile is the name under which every version of Compose looks for its file.
const ComposeFile = "docker-compose.yml"

// imageUser is the user and group of the Dockerfile.
const imageUser = 65532

var (
	//go:embed compose.yml.tmpl
	composeText     string
	composeTemplate = template.Must(template.New(ComposeFile).Parse(composeText))
	imageName       = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_./:@-]*$`)
)

type service struct {
	Name string
	Port uint16 // of its RPC on the machine's loopback
}

// Compose writes a network into dir, with a Compose file that runs each node in a
// container of image. It returns the nodes' URLs, which are those of a network on
// loopback with the same options.
func Compose(dir, image string, options testnet.Options) (_ *testnet.Network, urls []string, _ error) {
	if !imageName.MatchString(image) {
		return nil, nil, fmt.Errorf("%.80q is not the name of an image", image)
	}
	published, err := options.Addresses()
	if err != nil {
		return nil, nil, err
	}
	path, layout := filepath.Join(dir, ComposeFile), testnet.Layout(dir)
	if err := textfile.Absent(path); err != nil {
		return nil, nil, err
	}
	var services []service
	for i, address := range published {
		address.Port++
		services, urls = append(services, service{filepath.Base(layout.Home(i)), address.Port}), append(urls, "http://"+address.String())
		options.Hosts = append(options.Hosts, services[i].Name+":"+strconv.Itoa(home.DefaultPort))
	}
	options.Configure = func(_ int, config *home.Config) {
		config.RPC.Listen, config.RPC.Public = endpoint.Address{Host: "0.0.0.0", Port: home.DefaultPort + 1}, true
	}
	network, err := testnet.Init(dir, options)
	if err != nil {
		return nil, nil, err
	}
	// The nodes run as the owner of their keys, and that is never root.
	user, group := os.Getuid(), os.Getgid()
	if user == 0 {
		user, group = imageUser, imageUser
		for i := range services {
			if err := giveAway(layout.Home(i)); err != nil {
				return nil, nil, err
			}
		}
	}
	var text bytes.Buffer
	err = composeTemplate.Execute(&text, struct {
		Image       string
		User, Group int
		Services    []service
	}{image, user, group, services})
	if err != nil {
		return nil, nil, err
	}
	return network, urls, textfile.Create(path, text.Bytes(), 0o644)
}

func giveAway(dir string) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, imageUser, imageUser)
	})
}
