package charge

import (
	"bufio"
	"cmp"
	"debug/elf"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// maxFiles bounds the files of one job.
const maxFiles = 512

// libraryDirs are where loaders look when nothing says otherwise.
var libraryDirs = []string{"/lib/*-linux-*", "/usr/lib/*-linux-*", "/lib64", "/usr/lib64", "/lib", "/usr/local/lib", "/usr/lib"}

// choose returns the paths to charge, those most surely common first.
func (img image) choose(job Job) []string {
	paths := slices.Clone(job.Files)
	for _, glob := range job.Globs {
		paths = append(paths, img.glob(glob)...)
	}
	if program := img.program(job); program != "" {
		paths = append(append(paths, img.libraries(program, job.Env)...), program)
	}
	return paths[:min(len(paths), maxFiles)]
}

func (img image) glob(pattern string) []string {
	matches, _ := fs.Glob(img, strings.TrimPrefix(pattern, "/")) // the spec's globs are valid
	for i := range matches {
		matches[i] = "/" + matches[i]
	}
	return matches
}

// program returns the ELF file that the container starts with: its command,
// or the interpreter if that is a script.
func (img image) program(job Job) string {
	command := job.Command
	for range 4 {
		found := img.lookPath(command, job)
		interpreter := img.interpreter(found)
		if len(interpreter) == 0 {
			return found
		}
		if command = interpreter[0]; path.Base(command) == "env" && len(interpreter) > 1 {
			command = interpreter[1]
		}
	}
	return ""
}

func (img image) lookPath(command string, job Job) string {
	if path.IsAbs(command) {
		return command
	}
	if strings.Contains(command, "/") {
		return path.Join("/", job.Dir, command)
	}
	return img.find(command, strings.Split(cmp.Or(getenv(job.Env, "PATH"), "/usr/local/bin:/usr/bin:/bin"), ":"))
}

func (img image) find(name string, dirs []string) string {
	for _, dir := range dirs {
		if candidate := dir + "/" + name; dir != "" && img.has(candidate) {
			return candidate
		}
	}
	return ""
}

// interpreter returns the words of a script's "#!" line.
func (img image) interpreter(file string) []string {
	f, _, err := img.openRegular(file)
	if err != nil {
		return nil
	}
	defer f.Close()
	line, _ := bufio.NewReader(io.LimitReader(f, 256)).ReadString('\n')
	if rest, ok := strings.CutPrefix(line, "#!"); ok {
		return strings.Fields(rest)
	}
	return nil
}

// libraries returns what the loader would map for program.
func (img image) libraries(program string, env []string) []string {
	dirs := strings.Split(getenv(env, "LD_LIBRARY_PATH"), ":")
	for _, pattern := range libraryDirs {
		dirs = append(dirs, img.glob(pattern)...)
	}
	found := []string{program}
	for i := 0; i < len(found) && len(found) < maxFiles; i++ {
		needed, runpath := img.dependencies(found[i])
		for _, name := range needed {
			if !path.IsAbs(name) {
				name = img.find(name, slices.Concat(runpath, dirs))
			}
			if name != "" && !slices.Contains(found, name) {
				found = append(found, name)
			}
		}
	}
	return found[1:]
}

// dependencies returns the loader and the libraries that an ELF file names,
// and the directories in which it asks for them to be sought.
func (img image) dependencies(file string) (needed, runpath []string) {
	f, _, err := img.openRegular(file)
	if err != nil {
		return nil, nil
	}
	defer f.Close()
	object, err := elf.NewFile(f)
	if err != nil {
		return nil, nil
	}
	for _, segment := range object.Progs {
		if segment.Type == elf.PT_INTERP {
			loader, _ := io.ReadAll(io.LimitReader(segment.Open(), 4096))
			needed = append(needed, strings.TrimRight(string(loader), "\x00"))
		}
	}
	libraries, _ := object.ImportedLibraries() // a static program has none
	origin := strings.NewReplacer("$ORIGIN", img.origin(f, file), "${ORIGIN}", img.origin(f, file))
	for _, tag := range []elf.DynTag{elf.DT_RUNPATH, elf.DT_RPATH} {
		lists, _ := object.DynString(tag)
		for _, list := range lists {
			runpath = append(runpath, strings.Split(origin.Replace(list), ":")...)
		}
	}
	return append(needed, libraries...), runpath
}

// origin returns the directory that an open file is really in, links resolved.
func (img image) origin(f *os.File, fallback string) string {
	root, rootErr := os.Readlink("/proc/self/fd/" + strconv.Itoa(img.fd))
	resolved, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(f.Fd())))
	if rootErr != nil || err != nil {
		return path.Dir(fallback)
	}
	return path.Dir(path.Join("/", strings.TrimPrefix(resolved, root)))
}

func getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
