package lab

import (
	"archive/tar"
	"debug/elf"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// Image is the file system of an image that is being written.
type Image struct {
	lab     *Lab
	archive *tar.Writer
	written map[string]bool
}

// Image imports an image that fill writes, and returns its name. The changes are
// lines of a Dockerfile, such as ENV and CMD.
func (l *Lab) Image(suffix string, fill func(*Image), changes ...string) string {
	name, args := l.Name+"-"+suffix, []string{"import", "-c", "LABEL " + strings.Join(l.Labels(), " ")}
	for _, change := range changes {
		args = append(args, "-c", change)
	}
	file, err := os.CreateTemp("", "tagma-image-")
	require.NoError(l.t, err)
	defer os.Remove(file.Name())
	defer file.Close()
	image := &Image{l, tar.NewWriter(file), map[string]bool{"/": true}}
	image.Folder("/tmp", 0o1777, 0)
	fill(image)
	require.NoError(l.t, image.archive.Close())
	l.Docker(append(args, file.Name(), name)...)
	return name
}

// put writes an entry after the folders above it, unless its path is taken.
func (i *Image) put(header tar.Header, content io.Reader) {
	if i.written[header.Name] {
		return
	}
	i.Folder(filepath.Dir(header.Name), 0o755, 0)
	i.written[header.Name] = true
	header.Name, header.Gid = header.Name[1:], header.Uid
	require.NoError(i.lab.t, i.archive.WriteHeader(&header))
	if content != nil {
		_, err := io.Copy(i.archive, content)
		require.NoError(i.lab.t, err, header.Name)
	}
}

// Folder adds an empty folder.
func (i *Image) Folder(path string, mode int64, owner int) {
	i.put(tar.Header{Typeflag: tar.TypeDir, Name: path, Mode: mode, Uid: owner}, nil)
}

// Text adds a file.
func (i *Image) Text(path string, mode int64, text string) {
	i.put(tar.Header{Name: path, Mode: mode, Size: int64(len(text))}, strings.NewReader(text))
}

// Link adds a symbolic link.
func (i *Image) Link(path, target string) {
	i.put(tar.Header{Typeflag: tar.TypeSymlink, Name: path, Linkname: target, Mode: 0o777}, nil)
}

// source is where this machine has the file that belongs at path.
func source(path string) string {
	if packages := os.Getenv(packagesVariable); packages != "" {
		if info, err := os.Lstat(packages + path); err == nil && !info.IsDir() {
			return packages + path
		}
	}
	return path
}

// Copy adds files of this machine at their own paths, with the links that lead to
// them. Of a folder it adds nothing but the name. It returns the last one's real path.
func (i *Image) Copy(paths ...string) (at string) {
	for _, path := range paths {
		if at = filepath.Clean(path); at == "/" {
			continue
		}
		at = filepath.Join(i.folderOf(at), filepath.Base(at))
		from := source(at)
		if target, err := os.Readlink(from); err == nil {
			i.Link(at, target)
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(at), target)
			}
			if _, err := os.Stat(from); err == nil {
				at = i.Copy(target)
			}
		} else if !i.written[at] {
			i.copyFile(from, at)
		}
	}
	return at
}

// folderOf is the real path of the folder that holds path.
func (i *Image) folderOf(path string) string {
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return filepath.Dir(path)
	}
	return i.Copy(filepath.Dir(path))
}

func (i *Image) copyFile(from, to string) {
	file, err := os.Open(from)
	require.NoError(i.lab.t, err, ".ci/containers installs what these tests need")
	defer file.Close()
	info, err := file.Stat()
	require.NoError(i.lab.t, err)
	if info.IsDir() {
		i.Folder(to, 0o755, 0)
		return
	}
	mode := int64(info.Mode().Perm())
	if info.Mode()&fs.ModeSetuid != 0 {
		mode |= 0o4000
	}
	i.put(tar.Header{Name: to, Mode: mode, Size: info.Size(), ModTime: info.ModTime()}, file)
}

// Tree adds all that is below a folder, but for the folders that skip has by name.
func (i *Image) Tree(dir string, skip ...string) {
	require.NoError(i.lab.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains(skip, entry.Name()) {
			return fs.SkipDir
		} else if err == nil {
			i.Copy(path)
		}
		return err
	}))
}

var libraryPath = regexp.MustCompile(`(?m)(/\S+) \(0x`)

// Programs adds programs, by path or from /usr/bin, and the libraries that they load.
func (i *Image) Programs(names ...string) {
	i.Copy("/bin", "/sbin", "/lib")
	for _, name := range names {
		if !filepath.IsAbs(name) {
			name = "/usr/bin/" + name
		}
		i.Libraries(source(i.Copy(name)))
	}
}

// Libraries adds those that a program loads, and not the program.
func (i *Image) Libraries(program string) {
	file, err := elf.Open(program)
	if err != nil {
		return // a script, or data
	}
	defer file.Close()
	if needed, _ := file.ImportedLibraries(); len(needed) > 0 {
		for _, match := range libraryPath.FindAllStringSubmatch(Run(i.lab.t, exec.Command("ldd", program)), -1) {
			i.Copy(match[1])
		}
	}
}
