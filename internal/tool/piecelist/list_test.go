package piecelist

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	someCID = "baga6ea4seaqb46zh6n4fig7nuf5lmfylxr4flmzu2tgfjm6k4werggcnp3fvspy"
	clean   = "url,piece_cid,car_size,piece_size,client,allocation_id,start_epoch,headers\n" +
		"http://host/a.car," + someCID + ",1234567,2097152,f01234,77,4500123,Key: a\n" +
		"b.car,,,,,,,\n"
	cleanRows = "http://host/a.car  " + someCID + " 1234567 2097152 f01234 77 4500123 [{Key a}]; " + " b.car  0 0  0 0 []; "
)

func describe(text string) (string, error) {
	list, err := Read("list.csv", strings.NewReader(text))
	var rows string
	for _, r := range list.Rows {
		rows += fmt.Sprintln(r.URL, r.Path, r.PieceCID, r.Size, r.PaddedSize, r.Client, r.Allocation, r.StartEpoch, r.Headers)
	}
	return strings.ReplaceAll(rows, "\n", "; "), err
}

func TestAListAsASpreadsheetSavesItReadsAsACleanOne(t *testing.T) {
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with(",", "\t", "\n", "\r\n"))
	for name, text := range map[string]string{
		"clean":            clean,
		"semicolons":       with(",", ";"),
		"bars":             with(",", " | "),
		"BOM and CRLF":     "\ufeff" + with("\n", "\r\n"),
		"CR":               with("\n", "\r"),
		"CR and a last LF": with("\n", "\r") + "\n",
		"a code fence":     "```csv\n" + clean + "```\n",
		"exact exponents":  with("1234567", "1.234567E+06", ",77,", ",7.7e1,"),
		"UTF-16 and tabs":  utf16,
		"other names":      with("url,", "Source URL,", "piece_cid", "CommP", "car_size", "File Size (bytes)", "headers", "Header 1"),
		"titles":           "Deals; May\n\"Made by \"us\"\n,,\nsep=,\n" + clean,
		"empty rows":       with("\n", "\n\n,,,\n  \n"),
		"two lists":        with("b.car", strings.Split(clean, "\n")[0]+"\nb.car"),
		"short rows":       with(",,,,,,,", ""),
		"grouped digits":   with("1234567", `"1,234,567"`, "4500123", "4.500.123", ",77,", ",77.0,"),
		"units":            with("2097152", "2 MiB"),
		"unpadded size":    with("2097152", "2080768"),
		"JSON headers":     with("Key: a", `"{""Key"": ""a""}"`),
		"a payload's CID":  with("headers\n", "headers,cid\n", "Key: a", "Key: a,bafy"),
		"upper case":       with("url,piece_cid", "URL,PIECE_CID", someCID, strings.ToUpper(someCID)),
	} {
		if got, err := describe(text); got != cleanRows || err != nil {
			t.Errorf("%s: got %q (%v)", name, got, err)
		}
	}
}

func TestABadListIsRefusedWithItsRowAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "no header",
		"http://host/a\n":                      "no header with a column named url or path",
		"PK\x03\x04...":                        "save it as CSV",
		"url,deal\ra,1\r\nb,x\r":               "row 3",
		"url\n\n":                              "no rows",
		"url,commp,piece cid\n":                `"commp" and "piece cid" mean the same`,
		"title\n\nurl,size\na,1\n\nb,3.4E+10":  `row 6: size: "3.4E+10" may have been rounded`,
		"url,size\na,17.5 GiB":                 "row 2: size: \"17.5 GiB\" is rounded",
		"url,size (GiB)\na,17":                 "must be in bytes",
		"url;deal\na;1.000":                    "two ways",
		"url,deal\na,-4":                       "not a whole number",
		"url,piece size\na,1000":               "not a power of two",
		"url,piece cid\na,bafybeig":            "not a piece CID",
		"url,size\n,5":                         "row 2: it has neither",
		"url\nftp://host/a":                    "http or https",
		"url\nhttp://host/a,b":                 "put quotes around",
		"url,headers\na,Bearer secret":         "Name: value",
		"url\na\n\"b\nc":                       "row 3",
		"url\n\"" + strings.Repeat("a", 4<<20): "longer than the limit",
	} {
		if _, err := describe(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

type endlessRows struct{}

func (endlessRows) Read(buffer []byte) (int, error) { return copy(buffer, "a\n"), nil }

func TestAListEndsAtItsLimit(t *testing.T) {
	list, err := Read("list.csv", io.MultiReader(strings.NewReader("path\n"), endlessRows{}))
	if len(list.Rows) != MaxRows || !strings.Contains(fmt.Sprint(err), "limit of 1,000,000 rows") {
		t.Errorf("got %d rows and %v", len(list.Rows), err)
	}
}
