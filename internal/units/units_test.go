package units

import "testing"

func TestParseBytesReadsWhatPeopleType(t *testing.T) {
	for want, texts := range map[uint64][]string{
		56 << 30: {"60129542144", "56GiB", "56 GiB", "56gib", "56G", "56GB", "56Gi", " \"56 GiB\"\r", "\ufeff'56g'", "56\u00a0GiB"},
		1536:     {"1.5K", "1536B", "1536.0", "01536"},
		1 << 39:  {".5T", "0.5 TiB"},
		0:        {"0", "0GiB"},
	} {
		for _, text := range texts {
			if got, err := ParseBytes(text); err != nil || got != want {
				t.Errorf("ParseBytes(%q) = %d, %v; want %d", text, got, err, want)
			}
		}
	}
}

func TestParseBytesRefusesTheRest(t *testing.T) {
	for _, text := range []string{"", "GiB", "-1", "1,5G", "1,024", "0.5", "56 GiB each", "1e9", "0x10", "99999999P", "5 6G"} {
		if got, err := ParseBytes(text); err == nil {
			t.Errorf("ParseBytes(%q) = %d; want an error", text, got)
		}
	}
}

func TestBytes(t *testing.T) {
	for size, want := range map[int64]string{0: "0 B", 100: "100 B", 2048: "2 KiB", 3 << 29: "1.5 GiB", 56<<30 + 10<<20: "56.01 GiB"} {
		if got := Bytes(size); got != want {
			t.Errorf("Bytes(%d) = %q; want %q", size, got, want)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{
		"3h30m": "3h30m", "3.5 H": "3h30m", "1 day 6 hours": "30h", "90 s": "1m30s", "12 min": "12m", "0": "0s", "250ms": "250ms",
		"": "", "12": "", "3:30": "", "1 30m": "", "3,5h": "", "-1h": "", "3h30": "", "5 months": "", "99999999999999h": "",
	} {
		got, err := ParseDuration(text)
		if (err != nil) != (want == "") || err == nil && Duration(got) != want {
			t.Errorf("%q: got %s, %v, want %q", text, Duration(got), err, want)
		}
	}
}

func TestRates(t *testing.T) {
	for text, want := range map[string]string{
		"10Gbit": "10Gbit", "10 gbps": "10Gbit", "10 Gb/s": "10Gbit", "25GbE": "25Gbit", "2.5G": "2.5Gbit", "10GBIT/S": "10Gbit",
		"1000 Mbps": "1Gbit", "1.25 GB/s": "10Gbit", "100MiB/s": "839Mbit",
		"10": "", "10GB": "", "10GBPS": "", "2,5G": "", "1 0G": "", "fast": "",
	} {
		got, err := ParseRate(text)
		if (err != nil) != (want == "") || err == nil && Rate(got) != want {
			t.Errorf("%q: got %s, %v, want %q", text, Rate(got), err, want)
		}
	}
}
