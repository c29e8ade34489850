// Package sector decides what happens to each sector and its files.
package sector
