# Fills Redmine's tables. The arguments are the password, and how many people, projects and issues.
password = ARGV.shift
people, projects, issues = ARGV.map { |number| 1..Integer(number) }
dice = Random.new(0)

Redmine::DefaultData::Loader.load('en')
Setting.notified_events = []

ActiveRecord::Base.transaction do
  team = people.map do |n|
    User.create!(login: "person#{n}", mail: "person#{n}@site.test", firstname: 'Person', lastname: n.to_s,
                 password: password)
  end
  releases = projects.map do |n|
    project = Project.create!(identifier: "project-#{n}", name: "Project #{n}")
    team.each { |person| project.members.create!(user: person, role_ids: [Role.givable.first.id]) }
    Version.create!(project: project, name: '1.0')
  end
  trackers = Tracker.sorted.to_a
  issues.zip(releases.cycle, trackers.cycle) do |n, release, tracker|
    reporter, assignee, *commenters = Array.new(2 + dice.rand(3)) { team.sample(random: dice) }
    issue = Issue.create!(project: release.project, tracker: tracker, fixed_version: release, subject: "Fault #{n}",
                          description: 'See the *log*.', author: reporter, assigned_to: assignee)
    commenters.each { |person| issue.journals.create!(user: person, notes: 'Seen here as well.') }
  end
end
