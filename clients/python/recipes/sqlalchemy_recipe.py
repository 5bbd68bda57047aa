"""Takes a server's URL and a database's, and prints the ID of the row that it inserts."""

import sys

from sqlalchemy import BigInteger, create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

import firn

ids = firn.Client([sys.argv[1]])


class Base(DeclarativeBase):
    pass


# recipe
class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False, default=ids.next)
    item: Mapped[str]


# end
with Session(create_engine(sys.argv[2].replace("postgres:", "postgresql+psycopg:", 1))) as session:
    session.add(order := Order(item="tea"))
    session.commit()
    print(order.id)
