package paths

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sealyard/sealyard/storiface"
)

func withoutDir(dir string, warnings []string) string {
	return strings.ReplaceAll(strings.Join(warnings, "\n"), dir+"/", "")
}

func TestKeysWithoutEffectAreNamed(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, pathConfigName), `{
		"id": "a", "canstore": true,
		"DenyType": ["unsealed"],
		"max_storage": 5, "Weight": 1,
		"Notes": {"Weigth": [1]},
		"Weight": 2
	}`)
	equal(t, `sectorstore.json, line 3: "DenyType" is not a setting, and has no effect: did you mean DenyTypes?
sectorstore.json, line 4: "max_storage" is not a setting, and has no effect: did you mean MaxStorage?
sectorstore.json, line 5: "Notes" is not a setting, and has no effect: the settings here are ID, Weight, CanSeal, CanStore, MaxStorage, Groups, AllowTo, AllowTypes, DenyTypes, AllowMiners, DenyMiners
sectorstore.json, line 6: Weight is set again, and only this value counts`, withoutDir(dir, PathWarnings(dir)))
	config, err := ReadPathConfig(dir)
	must(t, err)
	equal(t, storiface.PathConfig{ID: "a", CanStore: true, Weight: 2}, config)

	write(t, filepath.Join(dir, repoConfigName), "{\"StoragePath\": [],\r\n\"StoragePaths\": [{\"Path\": \"/a\"},\r\n{\"Path\": \"/b\", \"Paht\": \"/c\"}]}")
	equal(t, `storage.json, line 1: "StoragePath" is not a setting, and has no effect: did you mean StoragePaths?
storage.json, line 3: "Paht" is not a setting, and has no effect: did you mean Path?`, withoutDir(dir, RepoWarnings(dir)))
}

func TestJSONErrorsHaveTheirLine(t *testing.T) {
	dir := t.TempDir()
	for text, want := range map[string]string{
		"{\n\"ID\": \"a\",\n}":                           "line 3: invalid character '}'",
		"{\r\n\"ID\": “a”\r\n}":                          "line 2: invalid character",
		"{\n\"ID\": \"a\n}":                              "line 2: invalid character '\\n'",
		"{\n\"ID\": \"a\",\n\"MaxStorage\": \"1TiB\"\n}": "line 3: MaxStorage must be a whole number, without quotes or a unit",
		"{\n\"AllowTypes\": \"sealed\"}":                 "line 2: AllowTypes must be a list",
		"{\n\n\"CanSeal\": 1}":                           "line 3: CanSeal must be true or false",
		"":                                               "line 1: unexpected end",
	} {
		write(t, filepath.Join(dir, pathConfigName), text)
		_, err := ReadPathConfig(dir)
		wantError(t, err, "sectorstore.json, "+want)
	}
}

func TestSettingsThatPowerShellSaved(t *testing.T) {
	dir := t.TempDir()
	text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`{"ID": "a"}`)
	must(t, err)
	write(t, filepath.Join(dir, pathConfigName), text)
	config, err := ReadPathConfig(dir)
	must(t, err)
	equal(t, "a", config.ID)
}

func TestAPathWithAMisspeltFilterStillStarts(t *testing.T) {
	c := newCluster(t)
	h := c.host(storing("a"))
	c.put("a", sealed, "x", true)
	write(t, filepath.Join(c.dirs["a"], pathConfigName), `{"ID": "a", "CanStore": true, "AllowTypes": ["cahce", "Sealed"]}`)
	h = c.restart(h)
	c.wantCopies(sealed, "a*")
	equal(t, [2]bool{true, false}, [2]bool{h.path("a").config().Allows(sealed, 1000), h.path("a").config().Allows(cache, 1000)})
	equal(t, true, strings.Contains(withoutDir("", PathWarnings(c.dirs["a"])), `AllowTypes: "cahce" is not a sector file type`))
}

func TestPathIDsAsPeopleWriteThem(t *testing.T) {
	for _, id := range []storiface.PathID{"rack 1 disk 2", "диск-1", "nas:pool+1 (100%) #2?", `a*[b]\&c=d`} {
		c := newCluster(t)
		from, to := c.host(sealing(id)), c.host(storing(id+" too"))
		equal(t, true, c.peers().Serves(t.Context(), from.url, id))
		answer, answered := c.host(sealing(id)).probe(t.Context(), from.path(id), none, id, []string{from.url})
		equal(t, true, answered && answer.seen)
		c.put(id, sealed|cache, "x", true)
		must(t, to.store(t, sealed|cache))
		c.wantDisk(string(id)+" too/sealed/s-t01000-1=x", string(id)+" too/cache/s-t01000-1/p_aux=x")
		equal(t, 0, len(to.path(id+" too").otherSigners(storiface.FTAll)))
	}
	for _, id := range []storiface.PathID{"a/b", "..", "a\nb", "a\u202eb", "\xff"} {
		wantError(t, InitPath(t.TempDir(), sealing(id)), "not a path ID")
	}
}
