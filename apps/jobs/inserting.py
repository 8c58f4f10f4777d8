"""Inserting thousands of rows that differ in a few columns."""

from collections.abc import Iterable, Sequence

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model


def insert_like(model: Model, names: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Copies of an unsaved model, in order, each with its row's values for the fields of those names.

    `bulk_create` prepares each column of each row anew, which takes several times as long.
    """
    connection, options = connections[DEFAULT_DB_ALIAS], model._meta
    fields = {field.name: field for field in options.concrete_fields if not field.primary_key}
    varying = [fields.pop(name) for name in names]
    shared = [field.get_db_prep_save(getattr(model, field.attname), connection) for field in fields.values()]
    columns = [connection.ops.quote_name(str(field.column)) for field in (*fields.values(), *varying)]
    target = f"{connection.ops.quote_name(options.db_table)} ({', '.join(columns)})"
    values = [
        (*shared, *(field.get_db_prep_save(value, connection) for field, value in zip(varying, row, strict=True)))
        for row in rows
    ]
    if not values:
        return
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in values:
                    copy.write_row(row)
        else:
            cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(columns))})", values)
