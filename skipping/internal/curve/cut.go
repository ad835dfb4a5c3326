package curve

import (
	"math"
	"math/bits"
)

// A file has between these shares of the mean number of rows.
const (
	smallestShare = 0.5
	largestShare  = 1.5
)

// Census counts the rows in each cell of a curve, in order to cut it. A file that straddles the
// border of two large cells has wide bounds in every column, so cuts are moved onto such borders.
type Census struct {
	files, shift int
	cells        []int64
}

// NewCensus takes 2 MiB at most.
func NewCensus(files int) *Census {
	depth := min(bits.Len(uint(files))+6, 18)
	return &Census{files: files, shift: 64 - depth, cells: make([]int64, 1<<depth)}
}

// Add counts a row.
func (c *Census) Add(position uint64) { c.cells[position>>c.shift]++ }

// border lies between two cells that hold rows.
type border struct {
	rowsBefore int64
	// height grows with the size of the cells that meet here.
	height int
}

// Cut returns the rows of each file, along the curve. There must be a row for each file.
func (c *Census) Cut() []int64 {
	var (
		borders []border
		rows    int64
		last    int
	)
	for cell, count := range c.cells {
		if count == 0 {
			continue
		}
		if rows > 0 {
			borders = append(borders, border{rows, bits.Len(uint(cell ^ last))})
		}
		rows, last = rows+count, cell
	}
	mean := float64(rows) / float64(c.files)
	k := knife{least: max(1, mean*smallestShare), most: mean * largestShare}
	k.cut(0, rows, c.files, borders)
	return k.sizes
}

type knife struct {
	least, most float64
	sizes       []int64
}

func (k *knife) fits(rows int64, files int) bool {
	each := float64(rows) / float64(files)
	return each >= k.least && each <= k.most
}

// cut splits at the highest border that leaves files of a fair size on both sides.
func (k *knife) cut(start, end int64, files int, borders []border) {
	best, bestFiles := -1, 0
	for i := 0; i < len(borders) && files > 1; i++ {
		if best >= 0 && borders[i].height <= borders[best].height {
			continue
		}
		before := borders[i].rowsBefore - start
		left := min(max(int(math.Round(float64(files)*float64(before)/float64(end-start))), 1), files-1)
		if k.fits(before, left) && k.fits(end-start-before, files-left) {
			best, bestFiles = i, left
		}
	}
	if best >= 0 {
		k.cut(start, borders[best].rowsBefore, bestFiles, borders[:best])
		k.cut(borders[best].rowsBefore, end, files-bestFiles, borders[best+1:])
		return
	}
	for left := int64(files); left > 0; left-- {
		size := (end - start) / left
		k.sizes, start = append(k.sizes, size), start+size
	}
}

// Share gives each partition one of the files, and the rest by its rows beyond the first. So none
// gets more files than rows, unless there are more in all.
func Share(files int, rows []int64) []int {
	var total, passed float64
	for _, count := range rows {
		total += float64(max(count-1, 0))
	}
	shares, spare, given := make([]int, len(rows)), max(files-len(rows), 0), 0
	for i, count := range rows {
		passed += float64(max(count-1, 0))
		due := int(math.Round(float64(spare) * passed / max(total, 1)))
		shares[i], given = 1+due-given, due
	}
	return shares
}
