package charge

import (
	"bufio"
	"cmp"
	"io"
	"path"
	"slices"
	"strings"
)

const (
	// maxFiles bounds the files of one job.
	maxFiles = 512
	// maxWords bounds the words of a command that are tried as programs.
	maxWords = 16
)

// libraryDirs are where loaders look when nothing says otherwise.
var libraryDirs = []string{"/usr/local/lib", "/lib/*-linux-*", "/usr/lib/*-linux-*", "/lib64", "/usr/lib64", "/lib", "/usr/lib"}

// plugins are the files that well-known runtimes open as they run, which no
// ELF header names. The globs start at the program's directory.
var plugins = map[string][]string{
	"java": {
		"../lib/server/libjvm.so", "../lib/server/classes.jsa", "../lib/libjava.so", "../lib/libjimage.so",
		"../lib/libjsvml.so", "../lib/libnet.so", "../lib/libnio.so", "../lib/libzip.so", "../lib/modules",
	},
	"python": {"../lib/python3*/lib-dynload/*.so"},
}

// choice is a file to charge. It is no failure if a guess does not fit.
type choice struct {
	path  string
	guess bool
}

// choose returns the files to charge, those most surely common first. One may
// come twice.
func (img image) choose(job Job) []choice {
	programs := img.programs(job)
	preloads := strings.FieldsFunc(getenv(job.Env, "LD_PRELOAD"), func(r rune) bool { return r == ':' || r == ' ' })
	sure := slices.Concat(img.libraries(slices.Concat(programs, preloads), job.Env), preloads)
	for _, glob := range job.Globs {
		sure = append(sure, img.glob(glob)...)
	}
	sure = append(sure, job.Files...)

	// An installed program, such as an interpreter, is likely to be in every
	// version. One that is anywhere else is likely to be the version itself.
	var installed, opened []string
	for _, program := range programs {
		dir := img.origin(program)
		if base := path.Base(dir); base != "bin" && base != "sbin" {
			continue
		}
		installed = append(installed, program)
		if img.running(program) {
			continue // its plugins were loaded then, and most are never mapped
		}
		for _, glob := range plugins[strings.TrimRight(path.Base(program), "0123456789.")] {
			opened = append(opened, img.glob(path.Join(dir, glob))...)
		}
	}
	guesses := slices.Concat(installed, img.libraries(opened, job.Env), opened)

	var chosen []choice
	for i, path := range slices.Concat(sure, guesses) {
		chosen = append(chosen, choice{path, i >= len(sure)})
	}
	return chosen[:min(len(chosen), maxFiles)]
}

// running reports whether some process on the node maps a program.
func (img image) running(program string) bool {
	f, stat, err := img.openRegular(program)
	if err != nil {
		return false
	}
	defer f.Close()
	return stat.Size > 0 && (&cached{File: f, size: mappable(f, stat.Size)}).inUse()
}

// programs returns the files that the container's command is likely to run.
// Any word may be one, as in "entrypoint.sh node app.js" or "sh -c 'exec java'".
func (img image) programs(job Job) []string {
	var words, found []string
	for _, arg := range job.Args {
		words = append(words, arg)
		if inner := strings.Fields(arg); len(inner) > 1 {
			words = append(words, inner...)
		}
	}
	words = words[:min(len(words), maxWords)]
	for i := 0; i < len(words) && i < 2*maxWords; i++ {
		file := img.lookPath(words[i], job)
		if interpreter := img.interpreter(file); len(interpreter) > 0 {
			words = append(words, interpreter...)
		} else if file != "" && !slices.Contains(found, file) {
			found = append(found, file)
		}
	}
	return found
}

func (img image) lookPath(command string, job Job) string {
	switch {
	case path.IsAbs(command):
		return img.find(command, []string{"/"})
	case strings.Contains(command, "/"):
		return img.find(command, []string{path.Join("/", job.Dir)})
	}
	return img.find(command, strings.Split(cmp.Or(getenv(job.Env, "PATH"), "/usr/local/bin:/usr/bin:/bin"), ":"))
}

func (img image) find(name string, dirs []string) string {
	for _, dir := range dirs {
		if candidate := path.Join("/", dir, name); dir != "" && img.has(candidate) {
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

// libraries returns what the loader would map for some programs.
func (img image) libraries(programs, env []string) []string {
	var defaults []string
	for _, pattern := range libraryDirs {
		defaults = append(defaults, img.glob(pattern)...)
	}
	found := slices.Clone(programs)
	for i := 0; i < len(found) && len(found) < maxFiles; i++ {
		o := img.object(found[i])
		dirs := slices.Concat(strings.Split(getenv(env, "LD_LIBRARY_PATH"), ":"), o.runpath, defaults)
		for _, name := range o.needed {
			if !path.IsAbs(name) {
				name = img.find(name, dirs)
			}
			if name != "" && !slices.Contains(found, name) {
				found = append(found, name)
			}
		}
	}
	return found[len(programs):]
}

// object reads an ELF file. Any other file needs nothing.
func (img image) object(file string) object {
	f, _, err := img.openRegular(file)
	if err != nil {
		return object{}
	}
	defer f.Close()
	o, _ := readObject(f)
	for i, dir := range o.runpath {
		if rest, ok := strings.CutPrefix(strings.Replace(dir, "${ORIGIN}", "$ORIGIN", 1), "$ORIGIN"); ok {
			o.runpath[i] = img.origin(file) + rest
		}
	}
	return o
}

// loaderEnv returns the part of an environment that says where files are.
func loaderEnv(env []string) (kept []string) {
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "LD_PRELOAD"} {
		kept = append(kept, name+"="+getenv(env, name))
	}
	return kept
}

func getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
