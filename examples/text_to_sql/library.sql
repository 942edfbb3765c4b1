CREATE TABLE author (id INTEGER PRIMARY KEY, name TEXT, country TEXT);
CREATE TABLE book (id INTEGER PRIMARY KEY, title TEXT, author_id INTEGER REFERENCES author, year INTEGER);
CREATE TABLE loan (book_id INTEGER REFERENCES book, member INTEGER, days INTEGER);

INSERT INTO author VALUES (1, 'Jane Austen', 'England'), (2, 'Jules Verne', 'France'), (3, 'Victor Hugo', 'France');
INSERT INTO book VALUES
    (1, 'Emma', 1, 1815),
    (2, 'Persuasion', 1, 1817),
    (3, 'The Mysterious Island', 2, 1875),
    (4, 'Les Misérables', 3, 1862),
    (5, 'Ninety-Three', 3, 1874);
INSERT INTO loan VALUES (1, 101, 14), (1, 102, 35), (3, 101, 7), (4, 103, 42), (4, 101, 21), (4, 104, 9);
