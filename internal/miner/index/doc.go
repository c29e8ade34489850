// Package index is the miner's record of the cluster's paths, of the sector files on
// each, and of the locks on those files. It answers Lotus's Storage* calls.
//
// The record is hearsay, and lives in memory: hosts declare what they find, and declare
// it again after the miner restarts. So a file that is listed may be gone, and a path
// that is not [Index.Readable] may hold anything. The index never touches a disk.
//
// Where a file has a primary copy, only primary copies count, and the others are stale.
package index
