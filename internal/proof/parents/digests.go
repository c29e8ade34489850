package parents

import "github.com/filecoin-project/go-state-types/abi"

// published has the SHA-256 digests from rust-fil-proofs' parent_cache.json. It
// has none for synthetic and non-interactive proofs, whose graphs are different.
var published = map[abi.RegisteredSealProof]string{
	abi.RegisteredSealProof_StackedDrg2KiBV1:     "3da49221e2ed55371b86d0bf3d6526fcf128af61bed904f966428db1b531750d",
	abi.RegisteredSealProof_StackedDrg8MiBV1:     "a76604f2f59f2744c7151653bbb1d8596b6b57d295e6fa6c1f0c41d725b502ce",
	abi.RegisteredSealProof_StackedDrg512MiBV1:   "3adcc092423aa76d6a7184016893406da44dd974b219a89cd3ece25e4e3018f5",
	abi.RegisteredSealProof_StackedDrg32GiBV1:    "3c4f9841fcc75aed8c695800e58d08480629f25af3a2aefd81904181d75cc0b6",
	abi.RegisteredSealProof_StackedDrg64GiBV1:    "2778a732ad46a7dc18e0564dfdf59fd321dcde74ab476fd6d3c4e6735d7cd89c",
	abi.RegisteredSealProof_StackedDrg2KiBV1_1:   "840057702eea7652cf97e04306c30fe57174714d90de156a25eddd6075c25b97",
	abi.RegisteredSealProof_StackedDrg8MiBV1_1:   "03cd13565ded97c240a5f52e54295ad127bd0461b57904cb3a4d79b097bbecab",
	abi.RegisteredSealProof_StackedDrg512MiBV1_1: "b5877d1963793efebc261fd8fde4dd6bc59e6b5c7abf52617a4ee023b8dc173a",
	abi.RegisteredSealProof_StackedDrg32GiBV1_1:  "93deeac5e3052b6927467d4b2641bb782f05491de18d510147c93eeedd8672da",
	abi.RegisteredSealProof_StackedDrg64GiBV1_1:  "2698b74eb2606b55b98d8b095e18b6320b47f46e00075956d48640ccd1641b03",
}
