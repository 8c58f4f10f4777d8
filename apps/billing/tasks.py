from apps.billing import books, posting
from fairturn.celery import KEEP_BOOKS, app


@app.task(name=KEEP_BOOKS)
def keep_books() -> None:
    books.keep()
    posting.post()
