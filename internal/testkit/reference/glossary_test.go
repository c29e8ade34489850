package reference

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/storiface"
)

func TestEveryTaskIsInTheGlossary(t *testing.T) {
	page, err := os.ReadFile(root + "docs/glossary.md")
	if err != nil {
		t.Fatal(err)
	}
	taken := map[storiface.Offered]string{
		storiface.OfferedAlways: "Always", storiface.OfferedByDefault: "By default",
		storiface.OfferedOnRequest: "On request", storiface.OfferedAlone: "Alone",
	}
	for _, task := range storiface.Tasks() {
		short, flag := task.Type.Short(), ""
		if task.Flag != "" {
			flag = "`--" + task.Flag + "` "
		}
		row := `(?m)^\| ` + short + ` \| \w+ \| ` + flag + `\| ` + taken[task.Offered] + ` \|$`
		if !regexp.MustCompile(row).Match(page) {
			t.Errorf("docs/glossary.md has no row that matches %s", row)
		}
		if !strings.Contains(string(page), "- **"+short+"** ") {
			t.Errorf("docs/glossary.md does not say what %s does", short)
		}
	}
}
