from django.db import models


class Author(models.Model):
    name = models.CharField(max_length=40, unique=True)


class Book(models.Model):
    author = models.ForeignKey(Author, on_delete=models.CASCADE, related_name="books")
    title = models.CharField(max_length=80)
    stock = models.IntegerField(default=5)
