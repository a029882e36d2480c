package compose_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/e2e/lab"
)

// runtimeBase has the C library and nothing else, not even a shell.
func runtimeBase(l *lab.Lab) string {
	return l.Image("runtime", func(i *lab.Image) { i.Libraries("/usr/bin/true") })
}

// builderBase has this machine's Go and C compiler, and as much of its module and
// build caches as the program needs. The build in it compiles the project's own packages.
func builderBase(t *testing.T, l *lab.Lab) string {
	goCommand := func(args ...string) string {
		cmd := exec.Command("go", args...)
		cmd.Dir = l.Checkout
		return lab.Run(t, cmd)
	}
	var env struct{ GOROOT, GOCACHE, GOMODCACHE, GOTOOLDIR string }
	require.NoError(t, json.Unmarshal([]byte(goCommand("env", "-json")), &env))
	return l.Image("builder", func(i *lab.Image) {
		i.Programs("sh", "dirname", "mkdir", "gcc", "cc", "as", "ld")
		addCompiler(t, i)
		i.Copy(env.GOROOT+"/bin/go", env.GOROOT+"/VERSION", env.GOROOT+"/go.env", env.GOROOT+"/src/go.mod", env.GOROOT+"/src/vendor/modules.txt")
		i.Tree(env.GOROOT + "/pkg/include")
		for _, tool := range []string{"asm", "cgo", "compile", "link"} {
			i.Copy(filepath.Join(env.GOTOOLDIR, tool))
		}
		addModules(t, i, env.GOMODCACHE, goCommand("mod", "download", "-json"))
		addPackages(t, i, env.GOCACHE, goCommand("list", "-deps", "-export", "-json=Dir,Export,CgoFiles,EmbedFiles,Module", "./cmd/tagma"))
	}, "ENV PATH="+env.GOROOT+"/bin:/usr/bin GOCACHE="+env.GOCACHE+" GOMODCACHE="+env.GOMODCACHE+" GOPROXY=off GOTOOLCHAIN=local HOME=/tmp")
}

func addCompiler(t *testing.T, i *lab.Image) {
	gcc := func(arg string) string { return lab.Run(t, exec.Command("gcc", arg)) }
	i.Programs(gcc("-print-prog-name=cc1"), gcc("-print-prog-name=collect2"), gcc("-print-file-name=liblto_plugin.so"), gcc("-print-prog-name=lto-wrapper"))
	files := lab.Run(t, exec.Command("dpkg", "-L", "libc6-dev", "libgcc-s1", "libgcc-"+gcc("-dumpversion")+"-dev", "libc6"))
	for path := range strings.SplitSeq(files, "\n") {
		_, err := os.Stat(path)
		if err == nil && !strings.HasPrefix(path, "/usr/share") && !strings.Contains(path, "/gconv/") && !strings.Contains(filepath.Base(path), "san") {
			i.Copy(path)
		}
	}
	i.Copy(gcc("-print-file-name=libstdc++.so"))
}

// addModules makes the cache say that every module is downloaded. Their archives
// are left empty, since a build reads only the unpacked files.
func addModules(t *testing.T, i *lab.Image, cache, list string) {
	for decoder := json.NewDecoder(strings.NewReader(list)); decoder.More(); {
		var module struct{ Info, Zip, Dir string }
		require.NoError(t, decoder.Decode(&module))
		i.Copy(module.Info, module.Zip+"hash", module.Dir)
		i.Text(filepath.Join(i.Copy(filepath.Dir(module.Zip)), filepath.Base(module.Zip)), 0o644, "")
	}
	require.NoError(t, filepath.WalkDir(filepath.Join(cache, "cache", "download"), func(path string, _ os.DirEntry, err error) error {
		if filepath.Ext(path) == ".mod" {
			i.Copy(path)
		}
		return err
	}))
}

// addPackages adds the source and the compiled form of each package from outside the project.
func addPackages(t *testing.T, i *lab.Image, cache, list string) {
	outputs := map[string]bool{}
	for decoder := json.NewDecoder(strings.NewReader(list)); decoder.More(); {
		var p struct {
			Dir, Export          string
			CgoFiles, EmbedFiles []string
			Module               *struct{ Main bool }
		}
		require.NoError(t, decoder.Decode(&p))
		if p.Module != nil && p.Module.Main {
			continue
		}
		entries, err := os.ReadDir(p.Dir)
		require.NoError(t, err)
		for _, entry := range entries {
			if !strings.HasSuffix(entry.Name(), "_test.go") {
				i.Copy(filepath.Join(p.Dir, entry.Name()))
			}
		}
		for _, name := range p.EmbedFiles {
			i.Copy(filepath.Join(p.Dir, name))
		}
		if p.Module != nil && len(p.CgoFiles) > 0 {
			i.Tree(p.Dir, "android", "darwin", "ios", "iossimulator", "windows")
		}
		if p.Export != "" {
			i.Copy(p.Export)
			outputs[strings.TrimSuffix(filepath.Base(p.Export), "-d")] = true
		}
	}
	// An entry of the cache is "v1 ACTION OUTPUT SIZE TIME".
	actions, err := filepath.Glob(filepath.Join(cache, "??", "*-a"))
	require.NoError(t, err)
	for _, path := range actions {
		text, _ := os.ReadFile(path) // another build may have trimmed it
		if words := strings.Fields(string(text)); len(words) > 2 && outputs[words[2]] {
			i.Copy(path)
		}
	}
}
