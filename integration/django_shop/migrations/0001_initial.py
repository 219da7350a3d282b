from django.db import migrations, models


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel("Author", [
            ("id", models.AutoField(primary_key=True)),
            ("name", models.CharField(max_length=40, unique=True)),
        ]),
        migrations.CreateModel("Book", [
            ("id", models.AutoField(primary_key=True)),
            ("author", models.ForeignKey("Author", on_delete=models.CASCADE, related_name="books")),
            ("title", models.CharField(max_length=80)),
        ]),
    ]
