// Package simtest runs the real sector machine and the real placement core in a model of a cluster.
//
// All of it is test code. A run has one heap of events and one seeded generator, and only one
// thing happens at a time, so a seed always gives the same trace. The workers, their disks, the
// network, the database, Lotus and the operator are models. Disks belong to paths and not to
// boxes, so they can be shared.
//
// TestSeeds makes a storm of faults and commands from each seed, and then a calm in which every
// sector must finish. TestScenarios replays known failures from testdata. In both, a checker that asks
// the machine nothing watches every change to a disk and to the database.
package simtest
