package reference

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const manualIndex = "docs/README.md"

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	inlineCode  = regexp.MustCompile("`[^`]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]*)[^)]*\)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*?) *$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	hasScheme   = regexp.MustCompile(`^[a-z]+:`)
)

// manualPages lists the README, the page for contributors, and every page under docs/.
func manualPages(t *testing.T) []string {
	pages := []string{"README.md", "CONTRIBUTING.md"}
	err := fs.WalkDir(os.DirFS(root), "docs", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".md") {
			pages = append(pages, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// prose returns a page without its blocks of code, in which nothing is a link or a heading.
func prose(tree fs.FS, page string) (string, error) {
	content, err := fs.ReadFile(tree, page)
	return fencedBlock.ReplaceAllString(string(content), ""), err
}

// A link leads to a file of the tree, and to one of its headings if it has an anchor.
type link struct{ file, anchor string }

func linksOf(tree fs.FS, page string) (links []link, err error) {
	text, err := prose(tree, page)
	for _, match := range linkTarget.FindAllStringSubmatch(inlineCode.ReplaceAllString(text, ""), -1) {
		switch file, anchor, _ := strings.Cut(match[1], "#"); {
		case hasScheme.MatchString(file):
		case file == "":
			links = append(links, link{page, anchor})
		default:
			links = append(links, link{path.Join(path.Dir(page), file), anchor})
		}
	}
	return links, err
}

// anchorsOf names a page's headings as GitHub does. A second "Limits" is "limits-1".
func anchorsOf(tree fs.FS, page string) (anchors []string, err error) {
	text, err := prose(tree, page)
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		words := notInAnchor.ReplaceAllString(linkTarget.ReplaceAllString(match[1], ""), "")
		anchor := strings.ReplaceAll(strings.ToLower(words), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors, err
}

// brokenLinks returns the targets of a page's links that lead nowhere.
func brokenLinks(t *testing.T, tree fs.FS, page string) (broken []string) {
	links, err := linksOf(tree, page)
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range links {
		if _, err := fs.Stat(tree, l.file); err != nil {
			broken = append(broken, l.file)
		} else if l.anchor != "" {
			if anchors, err := anchorsOf(tree, l.file); err != nil || !slices.Contains(anchors, l.anchor) {
				broken = append(broken, l.file+"#"+l.anchor)
			}
		}
	}
	return broken
}

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	for _, page := range manualPages(t) {
		for _, target := range brokenLinks(t, os.DirFS(root), page) {
			t.Errorf("%s links to %s, which does not exist", page, target)
		}
	}
}

func TestEveryPageIsInTheIndex(t *testing.T) {
	links, err := linksOf(os.DirFS(root), manualIndex)
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range manualPages(t) {
		if strings.HasPrefix(page, "docs/") && page != manualIndex && !slices.Contains(links, link{file: page}) {
			t.Errorf("%s does not list %s", manualIndex, page)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	tree := fstest.MapFS{
		"README.md": {Data: []byte("# A worker's `--name`\n## Limits\n## Limits\n```sh\n# A comment\n```\n")},
		"docs/a.md": {Data: []byte("# Own\n" +
			"[good](../README.md#a-workers---name) [good](../README.md#limits-1) [good](#own) [good](https://example.org/x)\n" +
			"`[code](code.md)`\n```\n[block](block.md)\n```\n" +
			"[`bad`](gone.md) ![bad](gone.png) [bad\nand wrapped](#gone) [bad](../README.md#a-comment) [bad](../../out.md)\n")},
	}
	want := []string{"docs/gone.md", "docs/gone.png", "docs/a.md#gone", "README.md#a-comment", "../out.md"}
	if got := brokenLinks(t, tree, "docs/a.md"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
