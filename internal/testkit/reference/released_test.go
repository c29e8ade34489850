package reference

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var releasedSource = flag.String("released.source", "", "record the Go API of the module in this directory; see test/testdata/released/record.sh")

const module = "github.com/sealyard/sealyard/"

var publicPackages = []string{"api", "build", "scheduler", "storiface", "worker"}

// The snapshot has one line for each thing that a program outside may rely on, as
// the files in Go's own api directory do. Today's API may add lines, and lose none.
func TestTheReleasedGoAPIRemains(t *testing.T) {
	path := root + "test/testdata/released/api.txt"
	if *releasedSource != "" {
		if err := os.WriteFile(path, []byte(strings.Join(listAPI(t, *releasedSource, ""), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	released, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	today := listAPI(t, root, string(released))
	for line := range strings.Lines(string(released)) {
		if _, found := slices.BinarySearch(today, strings.TrimSpace(line)); !found {
			t.Errorf("this was released, and has gone or changed: %s", strings.TrimSpace(line))
		}
	}
}

// loadPublic compiles the public packages of the module in a directory, and reads their types.
func loadPublic(t *testing.T, dir string) (packages []*types.Package) {
	list := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}")
	for _, name := range publicPackages {
		list.Args = append(list.Args, "./"+name)
	}
	// The API does not depend on the proofs library.
	list.Dir, list.Env, list.Stderr = dir, append(os.Environ(), "GOWORK=off", "GOFLAGS=-buildvcs=false"), os.Stderr
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(output)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, name := range publicPackages {
		p, err := compiled.Import(module + name)
		if err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	return packages
}

// An apiLister writes each of our types by its public name, wherever it is defined.
// A type may so move, as long as an alias stays behind.
type apiLister struct {
	names map[*types.TypeName]string
	lines map[string]bool
}

// listAPI returns sorted lines. Of a type's several public names, it prefers that which released declares.
func listAPI(t *testing.T, dir, released string) []string {
	l := apiLister{map[*types.TypeName]string{}, map[string]bool{}}
	var objects []types.Object
	for _, p := range loadPublic(t, dir) {
		for _, name := range p.Scope().Names() {
			if token.IsExported(name) {
				objects = append(objects, p.Scope().Lookup(name))
			}
		}
	}
	for _, object := range objects {
		named, isNamed := types.Unalias(object.Type()).(*types.Named)
		if _, isType := object.(*types.TypeName); isType && isNamed && isOurs(named) {
			if l.names[named.Obj()] == "" || strings.Contains(released, "\ntype "+publicName(object)+" ") {
				l.names[named.Obj()] = publicName(object)
			}
		}
	}
	for _, object := range objects {
		l.addObject(object)
	}
	return slices.Sorted(maps.Keys(l.lines))
}

func publicName(object types.Object) string { return object.Pkg().Name() + "." + object.Name() }

func isOurs(named *types.Named) bool {
	return named.Obj().Pkg() != nil && strings.HasPrefix(named.Obj().Pkg().Path(), module)
}

func (l apiLister) add(format string, args ...any) { l.lines[fmt.Sprintf(format, args...)] = true }

func (l apiLister) addObject(object types.Object) {
	name := publicName(object)
	switch object := object.(type) {
	case *types.Const:
		l.add("const %s %s", name, l.text(object.Type()))
		if name != "build.Version" {
			l.add("const %s = %s", name, object.Val().ExactString())
		}
	case *types.Var:
		l.add("var %s %s", name, l.text(object.Type()))
	case *types.Func:
		l.add("func %s%s", name, l.signature(object.Signature()))
	case *types.TypeName:
		if named, ok := types.Unalias(object.Type()).(*types.Named); ok && l.names[named.Obj()] == name {
			l.addType(name, named)
		} else {
			l.add("alias %s = %s", name, l.text(object.Type()))
		}
	}
}

func (l apiLister) addType(name string, named *types.Named) {
	if _, isStruct := named.Underlying().(*types.Struct); isStruct {
		l.add("type %s %sstruct", name, l.typeParams(named.TypeParams()))
	} else {
		l.add("type %s %s%s", name, l.typeParams(named.TypeParams()), l.text(named.Underlying()))
	}
	if types.Comparable(named) {
		l.add("type %s is comparable", name)
	}
	l.addFields(name, named)
	for receiver, t := range map[string]types.Type{name: named, "*" + name: types.NewPointer(named)} {
		for method := range types.NewMethodSet(t).Methods() {
			if method.Obj().Exported() {
				l.add("method (%s).%s%s", receiver, method.Obj().Name(), l.signature(method.Type().(*types.Signature)))
			}
		}
	}
}

// addFields lists promoted fields too, and each field's name in JSON.
func (l apiLister) addFields(owner string, t types.Type) {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	fields, ok := t.Underlying().(*types.Struct)
	for i := 0; ok && i < fields.NumFields(); i++ {
		field := fields.Field(i)
		if field.Exported() {
			l.add("field %s.%s %s json:%q", owner, field.Name(), l.text(field.Type()), reflect.StructTag(fields.Tag(i)).Get("json"))
		}
		if field.Embedded() {
			l.addFields(owner, field.Type())
		}
	}
}

// text is like types.TypeString, but without aliases, the names of parameters or our internal packages.
func (l apiLister) text(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return l.nameOf(t) + l.list("[", slices.Collect(t.TypeArgs().Types()), "]")
	case *types.Pointer:
		return "*" + l.text(t.Elem())
	case *types.Slice:
		return "[]" + l.text(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.text(t.Elem()))
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", l.text(t.Key()), l.text(t.Elem()))
	case *types.Chan:
		return map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + l.text(t.Elem())
	case *types.Signature:
		return "func" + l.signature(t)
	case *types.Interface:
		// One more method would break every implementation, so they are all in one line.
		var methods []string
		for method := range t.Methods() {
			methods = append(methods, method.Name()+l.signature(method.Signature()))
		}
		return "interface{" + strings.Join(methods, "; ") + "}"
	default:
		return types.TypeString(t, (*types.Package).Name)
	}
}

func (l apiLister) nameOf(named *types.Named) string {
	object := named.Obj()
	switch {
	case object.Pkg() == nil:
		return object.Name()
	case !isOurs(named):
		return object.Pkg().Path() + "." + object.Name()
	case l.names[object] == "":
		// It has no public name, but a caller can reach its fields and methods.
		l.names[object] = "unnamed." + object.Name()
		l.addType(l.names[object], named.Origin())
	}
	return l.names[object]
}

func (l apiLister) signature(s *types.Signature) string {
	typesOf := func(tuple *types.Tuple) (all []types.Type) {
		for variable := range tuple.Variables() {
			all = append(all, variable.Type())
		}
		return all
	}
	params := l.list("", typesOf(s.Params()), "")
	if s.Variadic() {
		params += "..."
	}
	return l.typeParams(s.TypeParams()) + "(" + params + ")" + l.list(" (", typesOf(s.Results()), ")")
}

func (l apiLister) typeParams(params *types.TypeParamList) string {
	var constraints []types.Type
	for param := range params.TypeParams() {
		constraints = append(constraints, param.Constraint())
	}
	return l.list("[", constraints, "]")
}

// list is empty if there are no items.
func (l apiLister) list(open string, items []types.Type, end string) string {
	if len(items) == 0 {
		return ""
	}
	var texts []string
	for _, item := range items {
		texts = append(texts, l.text(item))
	}
	return open + strings.Join(texts, ", ") + end
}
