package recipes

import (
	"errors"
	"testing"

	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/firnid/firn"
	"github.com/firnid/firn/firntest"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/publicid"
)

var ids *firntest.Source

type Payment struct {
	ID       PaymentID
	Customer publicid.ID[Customer]
	Refunds  []Refund
}

func (p *Payment) BeforeCreate(tx *gorm.DB) (err error) {
	if p.ID == (PaymentID{}) {
		p.ID, err = firn.NextAs[PaymentID](tx.Statement.Context, ids)
	}
	return err
}

type Refund struct {
	ID        firn.ID
	PaymentID PaymentID
}

func eachGORM(t *testing.T, test func(*testing.T, *gorm.DB)) {
	for _, kind := range []*sqltest.Kind{sqltest.Postgres, sqltest.MariaDB} {
		t.Run(kind.Name, func(t *testing.T) {
			conn := kind.Database(t).DB
			dialect := postgres.New(postgres.Config{Conn: conn})
			if kind == sqltest.MariaDB {
				dialect = mysql.New(mysql.Config{Conn: conn})
			}
			db, err := gorm.Open(dialect, &gorm.Config{Logger: logger.Discard})
			must(t, err)
			test(t, db)
		})
	}
}

func TestGORM(t *testing.T) {
	eachGORM(t, func(t *testing.T, db *gorm.DB) {
		ids = new(firntest.Source)
		for range 2 {
			must(t, db.AutoMigrate(&Payment{}, &Refund{}))
		}
		customer := publicid.From[Customer](7)
		made := []Payment{{Customer: customer, Refunds: []Refund{{ID: 9}}}, {}}
		must(t, db.Create(&made).Error)

		var got []Payment
		must(t, db.Preload("Refunds").Where("id IN ?", []PaymentID{made[0].ID, made[1].ID}).Order("id").Find(&got).Error)
		if len(got) != 2 || got[0].ID.ID != first || got[0].Customer != customer || len(got[0].Refunds) != 1 || got[0].Refunds[0] != (Refund{9, got[0].ID}) {
			t.Errorf("read %v", got)
		}
		var one Payment
		if must(t, db.First(&one, made[1].ID).Error); one.ID.ID != first+1 {
			t.Errorf("found %v", one)
		}

		ids.Fail(firn.ErrFenced)
		if err := db.Create(&Payment{}).Error; !errors.Is(err, firn.ErrFenced) {
			t.Errorf("without an ID: %v", err)
		}
		// With AUTO_INCREMENT, such a row would take a generator's next ID.
		for _, insert := range []string{"INSERT INTO payments (customer) VALUES (1)", "INSERT INTO refunds (payment_id) VALUES (NULL)"} {
			if db.Exec(insert).Error == nil {
				t.Errorf("the database made up an ID for %s", insert)
			}
		}
	})
}

// GORM made such tables for a firn.ID that had no GormDataType.
func TestGORMKeepsAnAutoIncrementTableWorking(t *testing.T) {
	eachGORM(t, func(t *testing.T, db *gorm.DB) {
		type before struct {
			ID   int64
			Note string
		}
		type after struct {
			ID   firn.ID
			Note string
		}
		type optedIn struct {
			ID   firn.ID `gorm:"autoIncrement"`
			Note string
		}
		notes := func() *gorm.DB { return db.Table("notes") }
		must(t, notes().AutoMigrate(&before{}))
		var numbered optedIn
		if must(t, notes().Create(&numbered).Error); numbered.ID != 1 {
			t.Errorf("the database gave ID %d", numbered.ID)
		}
		must(t, notes().AutoMigrate(&after{}))
		must(t, notes().Create(&after{ID: first}).Error)
		var got after
		if must(t, notes().Last(&got).Error); got.ID != first {
			t.Errorf("read %v", got)
		}
	})
}
