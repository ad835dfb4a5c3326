//go:build linux

package layout

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/zstd"
)

// The sizes of the specification at scale factor 1. An order has 1 to 7 lines.
const (
	ordersPerScale, customersPerScale, suppliersPerScale, partsAtScaleOne = 1_500_000, 30_000, 2_000, 200_000
	// orderDays run from the first of 1992 to 2 August 1998.
	orderDays = 2406
)

// line is a row of the flat table: a line of an order, joined with its customer, supplier, part and day.
type line struct {
	OrderKey      int64  `parquet:"lo_orderkey"`
	LineNumber    int32  `parquet:"lo_linenumber,dict"`
	OrderPriority string `parquet:"lo_orderpriority,dict"`
	ShipPriority  int32  `parquet:"lo_shippriority,dict"`
	Quantity      int32  `parquet:"lo_quantity,dict"`
	ExtendedPrice int64  `parquet:"lo_extendedprice"`
	OrderTotal    int64  `parquet:"lo_ordtotalprice"`
	Discount      int32  `parquet:"lo_discount,dict"`
	Revenue       int64  `parquet:"lo_revenue"`
	SupplyCost    int64  `parquet:"lo_supplycost"`
	Tax           int32  `parquet:"lo_tax,dict"`
	CommitDate    int32  `parquet:"lo_commitdate,date"`
	ShipMode      string `parquet:"lo_shipmode,dict"`
	day
	customer
	supplier
	part
}

type day struct {
	OrderDate    int32  `parquet:"lo_orderdate,date"`
	Year         int32  `parquet:"d_year,dict"`
	YearMonthNum int32  `parquet:"d_yearmonthnum,dict"`
	YearMonth    string `parquet:"d_yearmonth,dict"`
	Week         int32  `parquet:"d_weeknuminyear,dict"`
}

type customer struct {
	CustomerKey     int32  `parquet:"lo_custkey"`
	CustomerName    string `parquet:"c_name"`
	CustomerAddress string `parquet:"c_address"`
	CustomerCity    string `parquet:"c_city,dict"`
	CustomerNation  string `parquet:"c_nation,dict"`
	CustomerRegion  string `parquet:"c_region,dict"`
	CustomerPhone   string `parquet:"c_phone"`
	Segment         string `parquet:"c_mktsegment,dict"`
}

type supplier struct {
	SupplierKey     int32  `parquet:"lo_suppkey"`
	SupplierName    string `parquet:"s_name,dict"`
	SupplierAddress string `parquet:"s_address,dict"`
	SupplierCity    string `parquet:"s_city,dict"`
	SupplierNation  string `parquet:"s_nation,dict"`
	SupplierRegion  string `parquet:"s_region,dict"`
	SupplierPhone   string `parquet:"s_phone,dict"`
}

type part struct {
	PartKey   int32  `parquet:"lo_partkey"`
	PartName  string `parquet:"p_name"`
	Maker     string `parquet:"p_mfgr,dict"`
	Category  string `parquet:"p_category,dict"`
	Brand     string `parquet:"p_brand,dict"`
	Color     string `parquet:"p_color,dict"`
	Type      string `parquet:"p_type,dict"`
	Size      int32  `parquet:"p_size,dict"`
	Container string `parquet:"p_container,dict"`
}

var (
	regions = []struct{ name, nations string }{
		{"AFRICA", "ALGERIA,ETHIOPIA,KENYA,MOROCCO,MOZAMBIQUE"},
		{"AMERICA", "ARGENTINA,BRAZIL,CANADA,PERU,UNITED STATES"},
		{"ASIA", "CHINA,INDIA,INDONESIA,JAPAN,VIETNAM"},
		{"EUROPE", "FRANCE,GERMANY,ROMANIA,RUSSIA,UNITED KINGDOM"},
		{"MIDDLE EAST", "EGYPT,IRAN,IRAQ,JORDAN,SAUDI ARABIA"},
	}
	priorities = []string{"1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED", "5-LOW"}
	shipModes  = []string{"AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"}
	// No query reads a colour, so a few stand for the specification's 92.
	colors = strings.Fields("almond azure beige black blue coral cyan green ivory khaki lemon lime navy olive plum red rose tan white yellow")
)

// generator draws every value evenly from its domain, as the specification does.
type generator struct {
	*rand.Rand
	days      []day
	customers []customer
	suppliers []supplier
	parts     []part
}

func (g *generator) between(least, most int32) int32 { return least + g.Int32N(most-least+1) }

func (g *generator) word(words string) string { return pick(g, strings.Fields(words)) }

func pick[T any](g *generator, from []T) T { return from[g.IntN(len(from))] }

// whereabouts has a city that is its nation's first nine letters and a digit.
func (g *generator) whereabouts() (address, city, nation, region, phone string) {
	r, n := g.IntN(5), g.IntN(5)
	nation = strings.Split(regions[r].nations, ",")[n]
	letters := make([]byte, g.between(6, 24))
	for i := range letters {
		letters[i] = 'a' + byte(g.IntN(26))
	}
	return string(letters), fmt.Sprintf("%-9.9s%d", nation, g.IntN(10)), nation, regions[r].name,
		fmt.Sprintf("%d-%d-%d-%d", 10+5*r+n, g.between(100, 999), g.between(100, 999), g.between(1000, 9999))
}

func newGenerator(scale float64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(1992, 1998))}
	for i := range orderDays {
		date := time.Date(1992, 1, 1+i, 0, 0, 0, 0, time.UTC)
		g.days = append(g.days, day{int32(date.Unix() / 86400), int32(date.Year()), int32(date.Year()*100 + int(date.Month())),
			date.Format("Jan2006"), int32(date.YearDay()/7 + 1)})
	}
	// Below scale 1 the dimensions keep their size, so that every city and brand occurs.
	scale = max(scale, 1)
	for key := range int32(customersPerScale * scale) {
		c := customer{CustomerKey: key + 1, CustomerName: fmt.Sprintf("Customer#%09d", key+1), Segment: g.word("AUTOMOBILE BUILDING FURNITURE HOUSEHOLD MACHINERY")}
		c.CustomerAddress, c.CustomerCity, c.CustomerNation, c.CustomerRegion, c.CustomerPhone = g.whereabouts()
		g.customers = append(g.customers, c)
	}
	for key := range int32(suppliersPerScale * scale) {
		s := supplier{SupplierKey: key + 1, SupplierName: fmt.Sprintf("Supplier#%09d", key+1)}
		s.SupplierAddress, s.SupplierCity, s.SupplierNation, s.SupplierRegion, s.SupplierPhone = g.whereabouts()
		g.suppliers = append(g.suppliers, s)
	}
	for key := range int32(partsAtScaleOne * math.Floor(1+math.Log2(scale))) {
		maker := fmt.Sprint("MFGR#", g.between(1, 5))
		category := fmt.Sprint(maker, g.between(1, 5))
		g.parts = append(g.parts, part{key + 1, pick(g, colors) + " " + pick(g, colors), maker, category, fmt.Sprint(category, g.between(1, 40)), pick(g, colors),
			g.word("STANDARD SMALL MEDIUM LARGE ECONOMY PROMO") + " " + g.word("ANODIZED BURNISHED PLATED POLISHED BRUSHED") + " " + g.word("TIN NICKEL BRASS STEEL COPPER"),
			g.between(1, 50), g.word("SM LG MED JUMBO WRAP") + " " + g.word("CASE BOX BAG JAR PKG PACK CAN DRUM")})
	}
	return g
}

// appendOrder counts money in cents. A third of the customers never order.
func (g *generator) appendOrder(lines []line, key int64) []line {
	order := line{OrderKey: key, OrderPriority: pick(g, priorities), day: pick(g, g.days)}
	for order.CustomerKey%3 == 0 {
		order.customer = pick(g, g.customers)
	}
	first := len(lines)
	for number := range g.between(1, 7) {
		l := order
		l.LineNumber, l.supplier, l.part, l.ShipMode = number+1, pick(g, g.suppliers), pick(g, g.parts), pick(g, shipModes)
		l.Quantity, l.Discount, l.Tax, l.CommitDate = g.between(1, 50), g.between(0, 10), g.between(0, 8), l.OrderDate+g.between(30, 90)
		price := int64(90_000 + l.PartKey/10%20_001 + 100*(l.PartKey%1000))
		l.ExtendedPrice, l.SupplyCost = price*int64(l.Quantity), price*6/10
		l.Revenue = l.ExtendedPrice * int64(100-l.Discount) / 100
		order.OrderTotal += l.Revenue * int64(100+l.Tax) / 100
		lines = append(lines, l)
	}
	for i := first; i < len(lines); i++ {
		lines[i].OrderTotal = order.OrderTotal
	}
	return lines
}

// generate writes the table in the order of its orders' keys, with the encodings that a rewrite gives.
func generate(folder string, scale float64, files int) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	g, key, codec := newGenerator(scale), int64(0), &zstd.Codec{Level: zstd.SpeedFastest}
	var lines []line
	for file := range files {
		for lines = lines[:0]; key < int64(ordersPerScale*scale)*int64(file+1)/int64(files); key++ {
			lines = g.appendOrder(lines, key+1)
		}
		if err := parquet.WriteFile(filepath.Join(folder, fmt.Sprintf("part-%05d.parquet", file)), lines, parquet.Compression(codec),
			parquet.DataPageVersion(1), parquet.DataPageStatistics(false), parquet.DefaultEncoding(&parquet.Plain)); err != nil {
			return err
		}
	}
	return nil
}
